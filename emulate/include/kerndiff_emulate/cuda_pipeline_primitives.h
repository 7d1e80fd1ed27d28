/* The same as cuda_pipeline.h. */
#include "cuda_pipeline.h"
