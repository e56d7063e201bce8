/* Which key of an XYZ file is its energy, which column its forces, and which key its stress. A
 * scan notes the names of every frame, and then settles them once for the file. */
#pragma once

#include "store/frames/formats/xyz/xyz_header.h"

enum label { LABEL_ENERGY, LABEL_FORCES, LABEL_STRESS, LABEL_VIRIAL, LABEL_COUNT };
enum label_prefix { PREFIX_NONE, PREFIX_REF, PREFIX_DFT, PREFIX_COUNT };

/* The first sighting of a name. Lines are 0 for never. */
struct label_candidate {
    char name[READ_OPTION_BYTES];
    uint64_t odd_line;   /* where its value was of no use */
    uint64_t alone_line; /* where the frame did not have the plain name too */
};

struct label_notes {
    struct label_candidate candidates[PREFIX_COUNT];
    struct label_candidate asked;    /* the one that an option names */
    char similar[READ_OPTION_BYTES]; /* a name such as "md_energy", which is never taken unasked */
};

/* Plain data; a zeroed one has seen nothing. */
struct label_findings {
    struct label_notes labels[LABEL_COUNT];
    char keys[256]; /* of the first frame, for messages */
    char columns[256];
};

void xyz_labels_note(struct label_findings *findings, const struct read_options *options,
                     const struct xyz_header *header);

/* Fills in the keys that `options` leaves open. STATUS_BAD_FILE if no frame has one that it names.
 */
enum status xyz_labels_settle(const struct label_findings *findings, struct read_options *options,
                              struct bytes *warnings, struct error *err);

/* Whether it is one of the names that a scan takes unasked. */
bool xyz_labels_is_standard(struct view name);

/* Sets the header's `labels`. */
void xyz_labels_find(struct xyz_header *header, const struct read_options *options);

/* Sets the energy, the stated fmax and the stress of a frame that has its cell, once the labels are
 * found. `energy` and `length` are the factors of the file's units. */
enum status xyz_labels_read(const struct xyz_header *header, double energy, double length,
                            struct frame *frame, struct error *err);
