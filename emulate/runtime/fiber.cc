/* Fibers. On x86-64 a switch is a dozen instructions. Elsewhere it is swapcontext, which makes a
 * system call and so is far slower. */
#include <errno.h>
#include <sanitizer/common_interface_defs.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runtime.h"

#pragma weak __sanitizer_start_switch_fiber
#pragma weak __sanitizer_finish_switch_fiber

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
  void (*entry)();
};

namespace {

Fiber host;
Fiber *current = &host;
int created;

/* AddressSanitizer is told that the fibers have one stack between them, as telling it of every
 * switch would cost more than the switch. */
const void *host_stack;
size_t host_stack_bytes;
void *host_fake_stack;
bool announced;

char *stacks() { return static_cast<char *>(pointer(space().stacks.start)); }

__attribute__((noinline)) void announce_switch(const Fiber *to) {
  if (!__sanitizer_start_switch_fiber) return;
  announced = true;
  if (to == &host)
    __sanitizer_start_switch_fiber(nullptr, host_stack, host_stack_bytes);
  else
    __sanitizer_start_switch_fiber(&host_fake_stack, stacks(), space().stacks.bytes);
}

__attribute__((noinline)) void confirm_switch() {
  announced = false;
  if (current == &host)
    __sanitizer_finish_switch_fiber(host_fake_stack, nullptr, nullptr);
  else
    __sanitizer_finish_switch_fiber(nullptr, &host_stack, &host_stack_bytes);
}

void start_fiber() {
  if (announced) confirm_switch();
  current->entry();
}

} // namespace

Fiber *create_fiber(void (*entry)()) {
  if (created == max_fibers) fail("more than %d threads are waiting", max_fibers);
  created++;
  const size_t guard = sysconf(_SC_PAGESIZE);
  char *stack = stacks() + (max_fibers - created) * fiber_stack_bytes + guard;
  if (mprotect(stack, fiber_stack_bytes - guard, PROT_READ | PROT_WRITE) != 0)
    fail("cannot map a thread's stack: %s", strerror(errno));
  // Stacks that all began at one page offset would fight over the same cache sets.
  const size_t bytes = fiber_stack_bytes - guard - created % 61 * 448;
  Fiber *fiber = new Fiber{{}, entry};
  fiber->context.prepare(stack, bytes, start_fiber);
  return fiber;
}

void switch_to_fiber(Fiber *fiber) {
  Fiber *from = current, *to = fiber ? fiber : &host;
  if (from == to) return;
  if (from == &host || to == &host) announce_switch(to);
  current = to;
  from->context.switch_to(to->context);
  if (announced) confirm_switch();
}

} // namespace kd_emulate
