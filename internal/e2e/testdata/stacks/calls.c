// A program whose every function has one caller, so that any stack can be checked.
//
// It samples itself, as the kernel would, and prints /proc/self/maps, a NUL and
// the samples. That works under qemu-user too. With an argument it only runs.
#define _GNU_SOURCE
#include <alloca.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define FUNCTION __attribute__((noinline, used))
enum { PHASES = 5, EACH = 60 };

static struct {
  uint64_t regs[33], used; // in perf's order
  char stack[16 << 10];
} samples[PHASES * EACH];
static volatile int taken, until, sampling;
static volatile long sink, size = 40;
static char *top;

static void sample(int signal, siginfo_t *info, void *context) {
  if (taken >= until) return;
  mcontext_t *m = &((ucontext_t *)context)->uc_mcontext;
  uint64_t *regs = samples[taken].regs;
#ifdef __aarch64__
  enum { PC = 32 };
  for (int i = 0; i < 31; i++) regs[i] = m->regs[i];
  regs[31] = m->sp, regs[32] = m->pc;
  char *sp = (char *)m->sp;
#else
  enum { PC = 8 };
  static const int order[] = {REG_RAX, REG_RBX, REG_RCX, REG_RDX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_RIP};
  for (int i = 0; i < 9; i++) regs[i] = m->gregs[order[i]];
  for (int i = 0; i < 8; i++) regs[12 + i] = m->gregs[REG_R8 + i];
  char *sp = (char *)m->gregs[REG_RSP];
#endif
  // On a busy machine signals can follow each other with no step between them.
  if (taken > 0 && regs[PC] == samples[taken - 1].regs[PC]) return;
  size_t used = top - sp < sizeof samples[0].stack ? top - sp : sizeof samples[0].stack;
  memcpy(samples[taken].stack, sp, samples[taken].used = used);
  taken++;
}

static void count(int signal) { taken++; }

#define PHASE for (until = taken + EACH; taken < until;)

FUNCTION long leaf(long x) { return x * sink + 1; }

FUNCTION long saves_registers(long x) {
  long a = leaf(x), b = leaf(a), c = leaf(b);
  return a + b + c + leaf(c);
}

FUNCTION void variable_frame(void) {
  volatile char *bytes = alloca(size);
  PHASE bytes[0] = saves_registers(bytes[1]);
}

FUNCTION void calls_library(void) { PHASE sink += labs(sink); }

FUNCTION int compare(const void *a, const void *b) { return *(long *)a - *(long *)b; }

FUNCTION void sorts(void) {
  __attribute__((aligned(64))) long numbers[8] = {3, 1, 4, 1, 5, 9, 2, 6};
  PHASE qsort(numbers, 8, sizeof(long), compare);
}

FUNCTION void reads_clock(void) {
  struct timespec now;
  PHASE clock_gettime(CLOCK_MONOTONIC, &now);
}

FUNCTION void in_handler(void) { PHASE sink++; }

FUNCTION void handler(int signal) {
  in_handler();
  sink++;
}

FUNCTION void raises(void) {
  kill(getpid(), SIGUSR1);
  sink++;
}

#ifdef BARE_RESTORER
// As in musl: the code that a handler returns to has no unwind rules.
void restorer(void);
__asm__(".text; nop; .type restorer, @function; restorer: mov $15, %eax; syscall; .size restorer, . - restorer");
static void handle(void) {
  uint64_t action[4] = {(uint64_t)handler, 0x04000000, (uint64_t)restorer};
  syscall(SYS_rt_sigaction, SIGUSR1, action, 0, 8);
}
#else
static void handle(void) { signal(SIGUSR1, handler); }
#endif

static void put(const void *data, ssize_t size) {
  for (ssize_t n; size > 0; data = (const char *)data + n, size -= n)
    if ((n = write(1, data, size)) < 0) _exit(1);
}

FUNCTION __attribute__((noreturn)) void never_returns(void) {
  variable_frame();
  calls_library();
  sorts();
  reads_clock();
  raises();
  signal(SIGALRM, SIG_IGN);
  if (sampling) {
    static char maps[1 << 16];
    int fd = open("/proc/self/maps", O_RDONLY);
    for (ssize_t n; (n = read(fd, maps, sizeof maps)) > 0;) put(maps, n);
    put("", 1);
    put(samples, sizeof samples);
  }
  _exit(0);
}

// The call is its last instruction, so that the return address lies beyond it.
FUNCTION void ends_in_call(void) { never_returns(); }

int main(int argc, char **argv) {
  struct sigaction action = {.sa_sigaction = sample, .sa_flags = SA_SIGINFO | SA_RESTART};
  top = (char *)argv, sampling = argc == 1;
  if (!sampling) action = (struct sigaction){.sa_handler = count};
  sigaction(SIGALRM, &action, 0);
  handle();
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, 0);
  ends_in_call();
}
