"""Divergence against size as SVG, with a panel for each model."""

import math

PANEL, HEIGHT, LEFT, RIGHT, TOP, BOTTOM = 300, 290, 48, 16, 52, 36
THEIRS, OURS = "#b3541e", "#0b66c3"


def text(x, y, words, anchor="middle", colour="#333", size=11):
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" fill="{colour}" font-size="{size}">{words}</text>'


def panel(pairs, left):
    pairs = sorted(pairs, key=lambda pair: pair.size)
    values = [value for pair in pairs for value in (pair.ours, pair.theirs)]
    low, high = min(values) / 1.3, max(values) * 1.3
    first, last = pairs[0].size * 0.97, pairs[-1].size * 1.08

    def x(size):
        return left + LEFT + (size - first) / (last - first) * (PANEL - LEFT - RIGHT)

    def y(value):
        return TOP + math.log(high / value) / math.log(high / low) * (HEIGHT - TOP - BOTTOM)

    yield text(x((first + last) / 2), TOP - 8, pairs[0].model, size=12)
    for tick in (step * 10.0**power for power in range(-4, 2) for step in (1, 3)):
        if low <= tick <= high:
            yield f'<path d="M{x(first):.0f} {y(tick):.0f}H{x(last):.0f}" stroke="#ddd"/>'
            yield text(x(first) - 5, y(tick) + 4, f"{tick:g}", "end")
    step = 20e6 if last - first < 100e6 else 50e6
    for count in range(math.ceil(first / step), int(last / step) + 1):
        yield text(x(count * step), HEIGHT - BOTTOM + 18, f"{count * step / 1e6:.0f} MB")
    for side, colour in (("theirs", THEIRS), ("ours", OURS)):
        points = [(round(x(pair.size)), round(y(getattr(pair, side)))) for pair in pairs]
        yield f'<polyline points="{" ".join(f"{a},{b}" for a, b in points)}" fill="none" stroke="{colour}"/>'
        yield from (f'<circle cx="{a}" cy="{b}" r="2.5" fill="{colour}"/>' for a, b in points)
    for pair in pairs:
        if pair.recipe in ("iq2_xs", "q2_k", "q4_k_m", "q6_k"):
            yield text(x(pair.size) + 3, y(pair.theirs) - 5, pair.recipe.upper(), "start", THEIRS, 9)


def svg(pairs):
    models = list(dict.fromkeys(pair.model for pair in pairs))
    width = PANEL * len(models)
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{HEIGHT}" font-family="sans-serif">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        text(10, 18, "KL divergence against file size; lower is better", "start", size=13),
        text(width - 200, 18, "llama-quantize", "end", THEIRS, 13),
        text(width - RIGHT, 18, "ck-plan, ck-cast --best", "end", OURS, 13),
    ]
    for place, model in enumerate(models):
        lines += panel([pair for pair in pairs if pair.model == model], place * PANEL)
    return "\n".join([*lines, "</svg>\n"])
