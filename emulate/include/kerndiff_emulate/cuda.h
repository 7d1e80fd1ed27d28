/* Many sources include the driver API's header and use only the runtime, which is all there is. */
#include "cuda_runtime.h"
