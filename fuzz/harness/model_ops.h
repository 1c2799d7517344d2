/* The operations of every malloc-level target: turns records into calls on the shadow model. */
#pragma once

#include "fuzz/harness/input.h"
#include "fuzz/harness/model.h"

/* The model owns the codes below this. A target's own table starts here. */
enum { MODEL_CODE_COUNT = 192 };

/* False if the operation is not one of the model's. */
bool model_step(struct model *model, const struct fuzz_op *op);
