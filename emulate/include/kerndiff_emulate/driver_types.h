/* cuda_runtime.h has what this header of the toolkit declares. */
#include "cuda_runtime.h"
