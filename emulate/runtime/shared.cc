/* Shared memory. Each variable has one address, with poison around it; a block finds junk there
 * when it starts, and its contents are put aside while another block runs. */
#include <algorithm>

#include "runtime.h"

namespace kd_emulate {
namespace {

/* A kernel's own limit on dynamic memory. */
struct Request {
  KernelBody kernel; /* nullptr where the kernel's type was cast away: it then holds for any */
  size_t bytes;
};

struct SharedMemory {
  Pool pool{reserve_space().shared};
  SharedVariable dynamic{pool.allocate(shared_limit_on_request), shared_limit_on_request, 0};
  std::vector<SharedVariable *> file_scope; /* any kernel may use these without a declaration */
  std::vector<SharedVariable *> in_use;     /* by this launch, so far */
  size_t bytes_declared = 0;                /* by this launch, so far */
  size_t limit = shared_limit;              /* of this launch */
  std::vector<Request> requests;
  unsigned long long launch = 0;
};

SharedMemory &shared() {
  static SharedMemory instance;
  return instance;
}

void fill_with_junk(const SharedVariable *variable) {
  memset(variable->data, junk_byte, variable->bytes);
}

} // namespace

void allocate_shared(SharedVariable *variable, size_t bytes) {
  if (bytes > shared_limit)
    fail("a __shared__ variable has %zu bytes, and the limit is %d", bytes, shared_limit);
  *variable = {shared().pool.allocate(bytes), bytes, 0};
  if (!variable->data) fail("there is no room for another __shared__ variable");
}

bool use_shared(SharedVariable *variable) {
  SharedMemory &memory = shared();
  if (!running_kernel) {
    memory.file_scope.push_back(variable);
  } else if (variable->last_launch != memory.launch) {
    variable->last_launch = memory.launch;
    memory.in_use.push_back(variable);
    fill_with_junk(variable);
    memory.bytes_declared += variable->bytes;
    // A raised limit counts dynamic memory alone, under the device's own.
    const size_t limit = memory.limit > shared_limit ? shared_limit_on_request : shared_limit;
    if (memory.bytes_declared > limit)
      fail("the block needs %zu bytes of static and dynamic shared memory, and the limit is %zu",
           memory.bytes_declared, limit);
  }
  return true;
}

void *dynamic_shared() { return shared().dynamic.data; }

bool is_shared(const void *address) { return space().shared.holds(address); }

size_t shared_offset(const void *address) { return uintptr_t(address) - space().shared.start; }

void *generic_address(uint64_t address) {
  return pointer(address >> 32 ? address : address + space().shared.start);
}

cudaError_t request_shared(int bytes) {
  if (bytes < 0 || bytes > shared_limit_on_request)
    return set_error(cudaErrorInvalidValue, "%d bytes of shared memory, and the limit is %d", bytes,
                     shared_limit_on_request);
  const KernelBody kernel = take_staged().run;
  std::vector<Request> &requests = shared().requests;
  auto own = std::find_if(requests.begin(), requests.end(),
                          [=](Request request) { return request.kernel == kernel; });
  if (own == requests.end())
    requests.push_back({kernel, size_t(bytes)});
  else
    own->bytes = kernel ? bytes : max(own->bytes, size_t(bytes));
  return cudaSuccess;
}

bool begin_shared(KernelBody kernel, size_t dynamic_bytes) {
  SharedMemory &memory = shared();
  memory.limit = shared_limit;
  for (Request request : memory.requests)
    if (!request.kernel || request.kernel == kernel)
      memory.limit = max(memory.limit, request.bytes);
  if (dynamic_bytes > memory.limit) {
    set_error(cudaErrorInvalidValue, "%zu bytes of dynamic shared memory, and the limit is %zu",
              dynamic_bytes, memory.limit);
    return false;
  }
  poison(memory.dynamic.data, memory.dynamic.bytes);
  unpoison(memory.dynamic.data, dynamic_bytes);
  memory.bytes_declared = memory.dynamic.bytes = dynamic_bytes;
  memory.in_use = memory.file_scope;
  if (dynamic_bytes) memory.in_use.push_back(&memory.dynamic);
  memory.launch++;
  return true;
}

void clear_shared() {
  for (const SharedVariable *variable : shared().in_use) fill_with_junk(variable);
}

void save_shared(SavedShared &saved) {
  saved.bytes.clear();
  for (const SharedVariable *variable : shared().in_use) {
    const auto *bytes = static_cast<const SavedShared::Byte *>(variable->data);
    saved.bytes.insert(saved.bytes.end(), bytes, bytes + variable->bytes);
  }
}

void restore_shared(const SavedShared &saved) {
  size_t offset = 0;
  for (const SharedVariable *variable : shared().in_use) {
    if (offset < saved.bytes.size())
      memcpy(variable->data, &saved.bytes[offset], variable->bytes);
    else
      fill_with_junk(variable); // first used after the block was put aside
    offset += variable->bytes;
  }
}

} // namespace kd_emulate
