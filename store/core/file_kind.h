/* The two kinds of file that a store takes in. The numbers are stored in the catalog. */
#pragma once

enum file_kind { KIND_UNKNOWN, KIND_TRAJECTORY, KIND_MODEL };
