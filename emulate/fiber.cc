/* Fibers. On x86-64 a switch is a dozen instructions. Elsewhere it is swapcontext, which makes a
 * system call and so is far slower. */
#include <errno.h>
#include <sanitizer/common_interface_defs.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runtime.h"

#if defined(__x86_64__) && !defined(KD_PORTABLE_FIBERS)

/* Pushes the callee-saved registers, trades stack pointers and pops the other side's. */
extern "C" void kd_emulate_switch(void **save, void *resume);
asm(R"(
  .pushsection .text
  .globl kd_emulate_switch
  .hidden kd_emulate_switch
  .type kd_emulate_switch, @function
kd_emulate_switch:
  .irp register, rbp, rbx, r12, r13, r14, r15
  push %\register
  .endr
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  .irp register, r15, r14, r13, r12, rbx, rbp
  pop %\register
  .endr
  ret
  .size kd_emulate_switch, . - kd_emulate_switch
  .popsection
)");

namespace {
struct Context {
  void *stack_pointer;
  /* The stack is fresh, so the six registers and start's own return address are zero. */
  void prepare(char *stack, size_t bytes, void (*start)()) {
    void **top = reinterpret_cast<void **>(stack + bytes);
    top[-2] = reinterpret_cast<void *>(start);
    stack_pointer = top - 8;
  }
  void switch_to(Context &other) { kd_emulate_switch(&stack_pointer, other.stack_pointer); }
};
} // namespace

#else

#include <ucontext.h>

namespace {
struct Context {
  ucontext_t context;
  void prepare(char *stack, size_t bytes, void (*start)()) {
    getcontext(&context);
    context.uc_stack.ss_sp = stack;
    context.uc_stack.ss_size = bytes;
    context.uc_link = nullptr;
    makecontext(&context, start, 0);
    // AddressSanitizer's swapcontext forgets the poison of whatever stack is named here.
    context.uc_stack = {};
  }
  void switch_to(Context &other) { swapcontext(&context, &other.context); }
};
} // namespace

#endif

namespace kd_emulate {

struct Fiber {
  Context context;
  const void *stack;
  size_t stack_bytes;
  void (*entry)();
};

namespace {

Fiber host;
Fiber *current;
int created;

void switch_fiber(Fiber &from, Fiber &to) {
  void *fake_stack = nullptr;
  __sanitizer_start_switch_fiber(&fake_stack, to.stack, to.stack_bytes);
  from.context.switch_to(to.context);
  const bool from_host = &from != &host;
  __sanitizer_finish_switch_fiber(fake_stack, from_host ? &host.stack : nullptr,
                                  from_host ? &host.stack_bytes : nullptr);
}

void start_fiber() {
  __sanitizer_finish_switch_fiber(nullptr, &host.stack, &host.stack_bytes);
  current->entry();
}

} // namespace

Fiber *create_fiber(void (*entry)()) {
  if (created == max_fibers) fail("more than %d threads are waiting", max_fibers);
  const size_t guard = sysconf(_SC_PAGESIZE);
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  char *stack =
      reinterpret_cast<char *>(space().stacks.start) + created * fiber_stack_bytes + guard;
  if (mprotect(stack, fiber_stack_bytes - guard, PROT_READ | PROT_WRITE) != 0)
    fail("cannot map a thread's stack: %s", strerror(errno));
  // Stacks that all began at one page offset would fight over the same cache sets.
  const size_t bytes = fiber_stack_bytes - guard - created % 61 * 448;
  created++;
  Fiber *fiber = new Fiber{{}, stack, bytes, entry};
  fiber->context.prepare(stack, bytes, start_fiber);
  return fiber;
}

void enter_fiber(Fiber *fiber) {
  current = fiber;
  switch_fiber(host, *fiber);
}

void leave_fiber() { switch_fiber(*current, host); }

} // namespace kd_emulate
