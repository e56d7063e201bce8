/* The statistics of one key over some frames. */
#pragma once

#include "store/frames/select/frame_key.h"
#include "store/frames/text/dictionary.h"
#include "store/json/bulk_json.h"

enum { SUMMARY_BINS = 32, SUMMARY_MOST_VALUES = 100 };

/* A zeroed one has seen no frame. Give it every frame with key_summary_add(), and then the same
 * frames with key_summary_spread(), which needs their mean and their range. */
struct key_summary {
    uint64_t count;      /* of the frames with a finite number, a text, a boolean or a flag */
    uint64_t not_finite; /* numbers that count for nothing else */
    uint64_t numbers;
    double min, max, sum;
    double deviations, squares; /* both are sums, about sum / numbers */
    uint64_t bins[SUMMARY_BINS];
    struct text_counts *texts; /* of texts and booleans; NULL while there are none */
    size_t text_bytes;         /* about what those take */
    bool forgets_texts;
};

void key_summary_close(struct key_summary *summary);

/* Both take the frames in `mask`. */
enum status key_summary_add(struct key_summary *summary, const struct frame_key *key,
                            const struct column_group *group, const struct frame_key_values *values,
                            uint64_t mask, struct error *err);
void key_summary_spread(struct key_summary *summary, const struct frame_key_values *values,
                        uint64_t mask);

/* Frees its texts. From then on they are counted, but not told apart. */
void key_summary_forget_texts(struct key_summary *summary);

/* Writes one object. */
void key_summary_write(const struct key_summary *summary, struct bulk_json *json);
