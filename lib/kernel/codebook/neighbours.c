#include "kernel/codebook/neighbours.h"

#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>

#include "base/bytes.h"

enum {
	MAX_POINTS = 2048,
	MAX_PATTERNS = 6561,    /* 3 to the 8th */
	MAX_HALF_PATTERNS = 81, /* of half a run */
	ALL_LISTED = 1048576,   /* room for the lists of all codebooks, of which only the part in use takes memory */
	SLACK = 256,
};

typedef uint8_t bytes __attribute__((vector_size(16)));
enum { ROW_VECTORS = MAX_POINTS / sizeof(bytes) };

/* How many distances the neighbours are taken from. */
static const uint8_t shell_counts[CK_BOOK_COUNT] = { 3, 2, 2, 1, 2, 3 };

/* All that follows is guarded by the lock, until `ready` says that a codebook's part is final. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool ready[CK_BOOK_COUNT];
static ck_neighbours tables[CK_BOOK_COUNT];
static uint32_t all_lists[CK_BOOK_COUNT][MAX_PATTERNS], contender_lists[CK_BOOK_COUNT][MAX_PATTERNS];
static int32_t all_points[ALL_LISTED], contender_points[ALL_LISTED];
static uint32_t all_used, contenders_used;
/* The squared distance from each pattern of half a run to that half of each point. */
static bytes half_distances[2][MAX_HALF_PATTERNS][ROW_VECTORS];

typedef struct builder {
	ck_packed_codebook book;
	unsigned levels, half_patterns, shells;
	uint32_t unary[MAX_POINTS];
} builder;

static unsigned level_of(const builder *b, unsigned point, unsigned coordinate)
{
	unsigned bits = 16 / b->book.run;
	return (unsigned)b->book.points[point] >> coordinate * bits & ((1U << bits) - 1);
}

/* In unary, the bits in which two levels differ are the steps that lead from one to the other. */
static uint32_t in_unary(const builder *b, unsigned level, unsigned coordinate)
{
	return ((1U << level) - 1) << coordinate * (b->levels - 1);
}

static void measure_points(builder *b)
{
	unsigned half = b->book.run / 2;
	for (unsigned i = 0; i < b->book.run; i++) {
		bytes level[ROW_VECTORS];
		for (unsigned point = 0; point < b->book.count; point++) {
			((uint8_t *)level)[point] = (uint8_t)level_of(b, point, i);
			b->unary[point] |= in_unary(b, level_of(b, point, i), i);
		}
		unsigned place = 1;
		for (unsigned k = 0; k < i % half; k++)
			place *= b->levels;
		for (unsigned pattern = 0; pattern < b->half_patterns; pattern++) {
			bytes *sum = half_distances[i / half][pattern];
			uint8_t wanted = (uint8_t)(pattern / place % b->levels);
			for (size_t v = 0; v < b->book.count / sizeof(bytes); v++)
				sum[v] =
					(place > 1 ? sum[v] : (bytes){ 0 }) + (level[v] - wanted) * (level[v] - wanted);
		}
	}
}

/* Appends the indices of the points at one distance, and returns how many there are. */
static unsigned find_shell(uint16_t *found, const builder *b, unsigned pattern, uint8_t distance)
{
	const bytes *low = half_distances[0][pattern % b->half_patterns];
	const bytes *high = half_distances[1][pattern / b->half_patterns];
	unsigned count = 0;
	for (size_t first = 0; first < b->book.count; first += 4 * sizeof(bytes)) {
		/* Each byte gathers the verdicts on four points, 16 apart. */
		bytes hits = { 0 };
#pragma GCC unroll 4
		for (unsigned k = 0; k < 4; k++, low++, high++)
			hits |= (bytes)(*low + *high == distance) & (uint8_t)(1 << k);
		uint64_t words[2], bits = 0;
		memcpy(words, &hits, sizeof words);
		if (!(words[0] | words[1]))
			continue;
#pragma GCC unroll 8
		for (unsigned k = 0; k < 8; k++) /* the product collects the low bit of each byte */
			bits |= (words[k % 2] >> k / 2 & 0x0101010101010101) * 0x0102040810204080 >> 56 << 8 * k;
		for (; bits; bits &= bits - 1)
			found[count++] = (uint16_t)(first + (size_t)__builtin_ctzll(bits));
	}
	return count;
}

static unsigned find_neighbours(uint16_t *found, const builder *b, unsigned pattern)
{
	unsigned count = find_shell(found, b, pattern, 0), shells = count ? 0 : b->shells;
	for (uint8_t distance = 1; shells; distance++) {
		unsigned more = find_shell(found + count, b, pattern, distance);
		count += more;
		shells -= more > 0;
	}
	return count;
}

static void list_neighbours(const ck_neighbours *table, const builder *b, unsigned pattern)
{
	uint16_t found[MAX_POINTS];
	uint32_t steps[MAX_POINTS], from = 0, count = find_neighbours(found, b, pattern), kept = 0;
	assert(count <= CK_LIST_LENGTH_MASK && all_used + count + SLACK <= ALL_LISTED);
	for (unsigned i = 0, rest = pattern; i < b->book.run; i++, rest /= b->levels)
		from |= in_unary(b, rest % b->levels, i);
	for (unsigned i = 0; i < count; i++) {
		uint32_t path = b->unary[found[i]] ^ from, passed = 0;
		int32_t point =
			b->book.points[found[i]] | found[i] << CK_POINT_INDEX_SHIFT | (path ? CK_POINT_STAND_IN : 0);
		all_points[all_used + i] = point;
		while (passed < kept && steps[passed] & ~path)
			passed++;
		if (passed == kept) {
			contender_points[contenders_used + kept] = point;
			steps[kept++] = path;
		}
	}
	table->all.list[pattern] = all_used << CK_LIST_START_SHIFT | count;
	table->contenders.list[pattern] = contenders_used << CK_LIST_START_SHIFT | kept;
	assert(kept < SLACK);
	all_used += count;
	contenders_used += kept;
}

static void build(ck_book book)
{
	builder b = { .book = ck_codebook_packed(book), .shells = shell_counts[book] };
	b.levels = b.book.run == 8 ? 3 : 8;
	b.half_patterns = b.book.run == 8 ? 3 * 3 * 3 * 3 : 8 * 8;
	measure_points(&b);
	tables[book] = (ck_neighbours){ { all_lists[book], all_points }, { contender_lists[book], contender_points } };
	for (unsigned pattern = 0; pattern < b.half_patterns * b.half_patterns; pattern++)
		list_neighbours(&tables[book], &b, pattern);
	/* Other threads read past this codebook's last list while the next one is built. */
	all_used += SLACK;
	contenders_used += SLACK;
}

const ck_neighbours *ck_neighbours_of(ck_book book)
{
	if (!atomic_load(&ready[book])) {
		pthread_mutex_lock(&lock);
		if (!atomic_load(&ready[book]))
			build(book);
		atomic_store(&ready[book], true);
		pthread_mutex_unlock(&lock);
	}
	return &tables[book];
}
