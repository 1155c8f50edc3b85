/* GGUF does not say how text is split into words: tokenizer.ggml.pre names one of the pre-tokenizers in llama.cpp's
 * llama-vocab.cpp, here called *rules*. This file lists each name, with the steps of the tokenizer.json that it stands
 * for, as steps.c spells them. */
#include "base/bytes.h"
#include "base/text.h"
#include "cli/cli.h"
#include "steps.h"

/* Stands for the middle of a long class of characters. */
#define ETC "\1"

/* Parts of regular expressions. */
#define LINES "|\\s*[\\r\\n]+"
#define LEAD "[^\\r\\n\\p{L}\\p{N}]?"
#define DIGITS "\\p{N}{1,3}"
#define SIGNS "| ?[^\\s\\p{L}\\p{N}]+[\\r\\n]*"
#define SIGNS_AND_SLASH "| ?[^\\s\\p{L}\\p{N}]+[\\r\\n/]*"
#define SYMBOLS "| ?[\\p{P}\\p{S}]+"
#define UPPER(except) "[\\p{Lu}\\p{Lt}\\p{Lm}\\p{Lo}\\p{M}" except "]"
#define LOWER(except) "[\\p{Ll}\\p{Lm}\\p{Lo}\\p{M}" except "]"
#define CASED(except, ending)                                                                                          \
	LEAD UPPER(except) "*" LOWER(except) "+" ending "|" LEAD UPPER(except) "+" LOWER(except) "*" ending
#define CASED_WORDS(ending, digits) CASED("", ending) "|" digits SIGNS_AND_SLASH LINES SPACES
#define WORDS(letters, digits) CONTRACTION "|" LEAD letters "|" digits SIGNS LINES
#define PLAIN_WORDS(digits) WORDS("\\p{L}+", digits) SPACES
#define DEEPSEEK_LETTERS                                                                                               \
	"[!\"#$%&'()*+,\\-./:;<=>?@\\[\\\\\\]^_`{|}~][A-Za-z]+|[^\\r\\n\\p{L}\\p{P}\\p{S}]?[\\p{L}\\p{M}]+"
#define DEEPSEEK_WORDS DEEPSEEK_LETTERS SYMBOLS "[\\r\\n]*" LINES SPACES
#define HAN_AND_KANA "[\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff]+"
#define HAN_AND_HANGUL "[\u4e00-\u9fa5\u0800-\u4e00\uac00-\ud7ff]+"
#define BLOOM_STOPS ".,!?\u2026\u3002\uff0c\u3001\u0964\u06d4\u060c"
#define BLOOM_WORDS " ?[^(\\s|[" BLOOM_STOPS "])]+"
#define RUN(count) "|\\s{" #count "}(?!\\S)"

/* Whole pre-tokenizers. */
#define GPT2 SPLIT(GPT2_WORDS) BYTES
#define STARCODER SPLIT(DIGIT) GPT2
#define QWEN2 SPLIT(PLAIN_WORDS(DIGIT)) BYTES
#define QWEN35                                                                                                         \
	SPLIT(CONTRACTION "|" LEAD "[\\p{L}\\p{M}]+|\\p{N}| ?[^\\s\\p{L}\\p{M}\\p{N}]+[\\r\\n]*" LINES SPACES) BYTES
#define LLAMA3 SPLIT(PLAIN_WORDS(DIGITS)) BYTES
#define TEKKEN SPLIT(CASED_WORDS("", DIGIT)) BYTES
#define TEKKEN3 SPLIT(CASED_WORDS("", DIGITS "(?=(?:\\p{N}{3})*(?!\\p{N}))|\\p{N}{1,2}")) BYTES
#define GPT4O SPLIT(CASED_WORDS(CONTRACTION "?", DIGITS)) BYTES
#define TINY_AYA SPLIT("\\d{1,3}(?=(?:\\d{3})*\\b)") GPT4O
#define KIMI SPLIT("[\\p{Han}]+|" CASED("&&[^\\p{Han}]", CONTRACTION "?") "|" DIGITS SIGNS LINES SPACES) BYTES
#define SEED SPLIT(CONTRACTION "|" LEAD "\\p{L}+|\\p{N}| ?[^\\s\\p{L}\\p{N}\\r\\n]+" LINES SPACES) BYTES
#define DEEPSEEK3 SPLIT(DIGITS) SPLIT(HAN_AND_KANA) SPLIT(DEEPSEEK_WORDS) BYTES
#define DEEPSEEK_CODER                                                                                                 \
	SPLIT("[\\r\\n]") SPLIT("\\s?\\p{L}+") SPLIT("\\s?\\p{P}+") SPLIT(HAN_AND_HANGUL) SPLIT(DIGIT) BYTES
#define DEEPSEEK_LLM                                                                                                   \
	SPLIT("[\\r\\n]")                                                                                              \
	SPLIT("\\s?[A-Za-z\u00b5\u00c0-\u00d6\u00d8-\u00f6" ETC "\U0001e900-\U0001e943]+")                             \
	SPLIT("\\s?[!-/:-~\uff01-\uff0f\uff1a-\uff5e\u2018-\u201f\u3000-\u3002]+")                                     \
	SPLIT("\\s+$") SPLIT(HAN_AND_HANGUL) SPLIT(DIGIT) BYTES
#define SPARK SPLIT(DIGITS) SPLIT(HAN_AND_KANA) SPLIT(DEEPSEEK_LETTERS SYMBOLS "|[\\r\\n]" SPACES) SPLIT(DIGIT) BYTES
#define FLINT SPLIT(DIGITS) SPLIT(HAN_AND_KANA) SPLIT(CASED("", CONTRACTION "?") SYMBOLS "[\\r\\n]*" LINES SPACES) BYTES
#define YOUTU                                                                                                            \
	SPLIT("[\uac00-\ud7a3\u3131-\u318e]+|[\uff01\u2026\u201c\u201d\u2018\u2019\u2014\uff1a\uff1b\uff0c\u3001-\u303f" \
	      "\ufe30-\ufe4f]+|[\u3105-\u312f]+|" HAN_AND_KANA)                                                          \
	SPLIT(CASED_WORDS(CONTRACTION "?", DIGIT)) BYTES
#define AFMOE                                                                                                          \
	SPLIT("\\p{Nd}{1,510}(?=(?>\\p{Nd}{510})*(?:\\P{Nd}|$))|\\G\\p{Nd}{510}")                                      \
	SPLIT("\\A\\p{Nd}{1,2}(?=\\p{Nd}{3}+\\z)")                                                                     \
	SPLIT("\\A\\p{Nd}{3}|\\G\\p{Nd}{3}")                                                                           \
	SPLIT("(?:[\u4e00-\u9fff\u3040-\u309f" ETC "[\uac00-\ud7af\u1100-\u11ff]+)") SPLIT(DEEPSEEK_WORDS) BYTES
#define FALCON_START "Punctuation(Contiguous) " SPLIT(GPT2_WORDS)
#define FALCON FALCON_START BYTES SPLIT(DIGIT "+") SPLIT("[0-9][0-9][0-9]")
#define FALCON_FORMAT_2 FALCON_START SPLIT("[0-9],Contiguous") SPLIT("[0-9][0-9][0-9]") BYTES
#define FALCON3 FALCON_START BYTES SPLIT(DIGIT)
#define BLOOM SPLIT(BLOOM_WORDS) BYTES
#define VIKING SPLIT(BLOOM_WORDS) SPLIT(DIGIT) BYTES
#define CHAMELEON                                                                                                      \
	SPLIT("<sentinel:[0-9]+>")                                                                                     \
	SPLIT("(IMGIMG)((A|B|C|D|E|F|G|H|I){1,4})Z")                                                                   \
	SPLIT("([\\t\\n]|    |  )") SPLIT(DIGIT) "Punctuation(Isolated) " GPT2
#define JAIS2                                                                                                          \
	SPLIT(WORDS("\\p{L}+", DIGITS) RUN(512) RUN(256) RUN(128) RUN(64) RUN(32) RUN(16) RUN(8)                       \
	              RUN(4) "|\\s{1,2}(?!\\S)|\\s{1}")                                                                \
	BYTES
#define EXAONE_MOE                                                                                                     \
	SPLIT(CONTRACTION "|" LEAD                                                                                     \
	                  "(?:\\p{L}\\p{M}*(?: \\p{L}\\p{M}*)*)+|\\p{N}| ?[^\\s\\p{L}\\p{N}]+[\\r\\n/]?" LINES SPACES) \
	BYTES
#define MINICPM5 SPLIT(DIGITS) SPLIT(PLAIN_WORDS(DIGIT "+")) BYTES
#define HORIZON SPLIT(WORDS("(?:\\p{L}|\\p{M}|\u200c|\u200d)+", DIGITS) SPACES) BYTES
#define UFAKZEKA SPLIT(LEAD "\\p{L}+|" DIGIT SIGNS LINES SPACES) BYTES
#define LAGUNA SPLIT("(?:\\r?\\n)+,MergedWithNext") QWEN2
#define SUPERBPE SPLIT(DIGIT "+") SPLIT("(?=(\\d{3})+(?!\\d))") BYTES
#define ZONOS SPLIT(DIGITS "| ?[^\\s\\p{L}\\p{N}]{2,}[\\r\\n/]*| +(?!\\S)") BYTES

enum {
	WHOLE_WORDS = 1, /* llama.cpp takes a word that is in the vocabulary whole, as ignore_merges does */
	EITHER_WAY = 2,  /* tokenizers are published with and without ignore_merges, and llama.cpp has one name */
	ROUGH = 4,       /* llama.cpp's rule only comes near the steps */
};

/* The first row that fits is taken, unless a later one names the model's family. Names that act alike follow the one
 * that the oldest llama.cpp knows. A row without steps is only for --pre. */
static const struct rule {
	const char *name, *steps;
	unsigned traits;
	const char *families; /* beginnings of model_type */
} rules[] = {
	{ "gpt-2", GPT2, 0, "" },
	{ "phi-2", GPT2, 0, "" },
	{ "mpt", GPT2, 0, "" },
	{ "olmo", GPT2, 0, "" },
	{ "jais", GPT2, 0, "" },
	{ "gigachat", GPT2, 0, "" },
	{ "a.x-4.0", GPT2, 0, "" },
	{ "mellum", GPT2, 0, "" },
	{ "modern-bert", GPT2, 0, "" },
	{ "exaone4", GPT2, 0, "" },
	{ "trillion", GPT2, 0, "" },
	{ "granite-docling", GPT2, 0, "" },
	{ "roberta-bpe", GPT2, 0, "" },
	{ "jina-es", GPT2, 0, "" },
	{ "jina-de", GPT2, 0, "" },
	{ "jina-v1-en", GPT2, 0, "" },
	{ "jina-v2-es", GPT2, 0, "" },
	{ "jina-v2-de", GPT2, 0, "" },
	{ "jina-v2-code", GPT2, 0, "" },
	{ "smollm", STARCODER, 0, "" },
	{ "starcoder", STARCODER, 0, "starcoder gpt_bigcode" },
	{ "refact", STARCODER, 0, "gpt_refact" },
	{ "command-r", STARCODER, 0, "cohere" },
	{ "codeshell", STARCODER, 0, "codeshell" },
	{ "exaone", STARCODER, 0, "exaone" },
	{ "minerva-7b", STARCODER, 0, "" },
	{ "mellum2", STARCODER, 0, "mellum" },
	{ "qwen2", QWEN2, 0, "" },
	{ "stablelm2", QWEN2, 0, "stablelm" },
	{ "hunyuan", QWEN2, 0, "hunyuan" },
	{ "solar-open", QWEN2, 0, "solar_open" },
	{ "grok-2", QWEN2, 0, "grok" },
	{ "bailingmoe", QWEN2, 0, "bailing" },
	{ "bailingmoe2", QWEN2, 0, "" },
	{ "llada-moe", QWEN2, 0, "llada" },
	{ "deepseek-r1-qwen", QWEN2, 0, "" },
	{ "kormo", QWEN2, 0, "" },
	{ "f2llmv2", QWEN2, 0, "" },
	{ "domyn-edge", QWEN2, 0, "" },
	{ "megrez", QWEN2, 0, "" },
	{ "qwen35", QWEN35, 0, "" },
	{ "llama-bpe", LLAMA3, WHOLE_WORDS, "" },
	{ "llama3", LLAMA3, WHOLE_WORDS, "" },
	{ "llama-v3", LLAMA3, WHOLE_WORDS, "" },
	{ "glm4", LLAMA3, WHOLE_WORDS, "glm chatglm" },
	{ "glm5", LLAMA3, WHOLE_WORDS, "" },
	{ "lfm2", LLAMA3, WHOLE_WORDS, "lfm2" },
	{ "falcon-h1", LLAMA3, WHOLE_WORDS, "falcon_h1" },
	{ "midm-2.0", LLAMA3, WHOLE_WORDS, "" },
	{ "jina-v5-nano", LLAMA3, WHOLE_WORDS, "" },
	{ "dbrx", LLAMA3, 0, "" },
	{ "smaug-bpe", LLAMA3, 0, "" },
	{ "chatglm-bpe", LLAMA3, 0, "glm chatglm" },
	{ "tekken", TEKKEN, WHOLE_WORDS, "" },
	{ "pixtral", TEKKEN, WHOLE_WORDS, "pixtral nemotron" },
	{ "tekken-num3", TEKKEN3, WHOLE_WORDS, "" },
	{ "gpt-4o", GPT4O, EITHER_WAY, "" },
	{ "llama4", GPT4O, EITHER_WAY, "llama4" },
	{ "minimax-m2", GPT4O, EITHER_WAY, "minimax" },
	{ "kanana2", GPT4O, 0, "" },
	{ "talkie", GPT4O, 0, "talkie" },
	{ "inkling2", GPT4O, WHOLE_WORDS, "inkling" },
	{ "granite-embed-multi-97m", GPT4O, WHOLE_WORDS, "modernbert" },
	{ "tiny_aya", TINY_AYA, EITHER_WAY | ROUGH, "" },
	{ "cohere2moe", TINY_AYA, EITHER_WAY | ROUGH, "cohere2_moe" },
	{ "kimi-k2", KIMI, EITHER_WAY | ROUGH, "" },
	{ "seed-coder", SEED, 0, "" },
	{ "deepseek-v3", DEEPSEEK3, 0, "" },
	{ "hunyuan-dense", DEEPSEEK3, 0, "hunyuan" },
	{ "hy_v4", DEEPSEEK3, 0, "hy_v4" },
	{ "joyai-llm", DEEPSEEK3, 0, "joyai" },
	{ "deepseek-coder", DEEPSEEK_CODER, 0, "" },
	{ "deepseek-llm", DEEPSEEK_LLM, 0, "" },
	{ "spark2_5", SPARK, 0, "" },
	{ "flint", FLINT, ROUGH, "" },
	{ "youtu", YOUTU, WHOLE_WORDS | ROUGH, "" },
	{ "afmoe", AFMOE, ROUGH, "" },
	{ "falcon", FALCON, ROUGH, "" },
	{ "falcon", FALCON_FORMAT_2, ROUGH, "" },
	{ "falcon3", FALCON3, WHOLE_WORDS | EITHER_WAY | ROUGH, "" },
	{ "bloom", BLOOM, 0, "" },
	{ "poro-chat", BLOOM, 0, "" },
	{ "gpt3-finnish", BLOOM, 0, "" },
	{ "viking", VIKING, 0, "" },
	{ "chameleon", CHAMELEON, 0, "" },
	{ "jais-2", JAIS2, 0, "" },
	{ "exaone-moe", EXAONE_MOE, 0, "" },
	{ "minicpm5", MINICPM5, WHOLE_WORDS, "" },
	{ "k2-horizon", HORIZON, 0, "" },
	{ "ufakzeka", UFAKZEKA, 0, "" },
	{ "laguna", LAGUNA, ROUGH, "" },
	{ "superbpe", SUPERBPE, 0, "" },
	{ "zonos3", ZONOS, 0, "" },
	{ "default", NULL, 0, "" },
	{ "nemotron-3.5-embed", NULL, 0, "" },
	{ "gemma4", NULL, 0, "" },
	{ "granite-embed-multi-311m", NULL, 0, "" },
	{ "sarvam-moe", NULL, 0, "" },
	{ "domyn-small", NULL, 0, "" },
	{ "mmbert", NULL, 0, "" },
	{ "soprano", NULL, 0, "" },
};

const char *hf_pre_tokenizer_name(size_t index)
{
	for (size_t i = 0; i < CK_COUNT(rules); i++)
		if ((i == 0 || strcmp(rules[i].name, rules[i - 1].name) != 0) && index-- == 0)
			return rules[i].name;
	return NULL;
}

static bool has_steps(const struct rule *rule, const char *steps)
{
	const char *gap = rule->steps ? strchr(rule->steps, ETC[0]) : NULL;
	if (!gap)
		return rule->steps && strcmp(rule->steps, steps) == 0;
	size_t head = (size_t)(gap - rule->steps);
	if (strncmp(steps, rule->steps, head) != 0 || !ck_ends_with(steps + head, gap + 1))
		return false;
	/* The text that ETC stands for must not hold another step. */
	return !memchr(steps + head, '(', strlen(steps + head) - strlen(gap + 1));
}

/* The edit distance between the start of `steps` and the rule's steps, to name the nearest rule in a refusal. */
static size_t distance(const struct rule *rule, const char *steps)
{
	enum { MAX_COMPARED = 1024 };
	size_t row[MAX_COMPARED + 1], size = strnlen(steps, MAX_COMPARED);
	for (size_t j = 0; j <= size; j++)
		row[j] = j;
	for (const char *at = rule->steps; *at; at++) {
		size_t diagonal = row[0]++;
		for (size_t j = 1; j <= size; j++) {
			size_t above = row[j];
			row[j] = ck_min(ck_min(above, row[j - 1]) + 1, diagonal + (*at != steps[j - 1]));
			diagonal = above;
		}
	}
	return row[size];
}

static int refuse(const char *steps, ck_error *err)
{
	const struct rule *nearest = rules;
	size_t least = distance(nearest, steps);
	for (const struct rule *rule = rules + 1; rule < rules + CK_COUNT(rules) && rule->steps; rule++) {
		size_t edits = strcmp(rule->steps, rule[-1].steps) == 0 ? SIZE_MAX : distance(rule, steps);
		if (edits < least) {
			least = edits;
			nearest = rule;
		}
	}
	return ck_fail(
		err,
		"unknown pre-tokenizer [ %.500s]; the nearest in llama.cpp is '%s', and --pre NAME takes one unchecked",
		steps, nearest->name);
}

int tok_choose_rule(tok_state *state, const char *steps, bool ignore_merges, ck_error *err)
{
	if (state->request->pre)
		return 0;
	enum { SAME_STEPS = 1, SAME_MERGING, SAME_FAMILY };
	const struct rule *best = NULL;
	int best_fit = 0;
	for (const struct rule *rule = rules; rule < rules + CK_COUNT(rules); rule++) {
		if (!has_steps(rule, steps))
			continue;
		bool merges_alike = (rule->traits & EITHER_WAY) || ((rule->traits & WHOLE_WORDS) != 0) == ignore_merges;
		int fit = !merges_alike                          ? SAME_STEPS
		          : tok_is_family(state, rule->families) ? SAME_FAMILY
		                                                 : SAME_MERGING;
		if (fit > best_fit) {
			best_fit = fit;
			best = rule;
		}
	}
	if (!best)
		return refuse(steps, err);
	state->pre = best->name;
	if (best_fit == SAME_STEPS)
		state->odd_ignore_merges = ignore_merges ? "true" : "false";
	if (best->traits & ROUGH)
		cli_note("%s: llama.cpp's rule for it, '%s', splits some text otherwise", state->source, best->name);
	return 0;
}
