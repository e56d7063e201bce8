/* What must be cut from an XYZ frame's original text before it is joined to others. */
#pragma once

#include "base/view.h"

/* An XYZ frame's text without the blank lines around it, or the byte-order mark of a file joined on
 * with cat. Other readers stop at those. */
struct view xyz_trim(struct view frame);
