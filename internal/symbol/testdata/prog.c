// Needs no C library, so that it builds for any target. VARIANT changes the build-id.
#ifndef VARIANT
#define VARIANT 1
#endif

volatile int sink;

static inline __attribute__((always_inline)) void inner(int n) {
  sink = n * 7 + VARIANT;
}

static inline __attribute__((always_inline)) void middle(int n) {
  for (int i = 0; i < n; i++) inner(i);
}

static __attribute__((noinline, used)) void hidden(int n) {
  middle(n);
  sink = 0;
}

extern void imported(void), addressed(void);
void (*volatile pointer)(void);

void exported(int n) {
  hidden(n);
  imported();
  addressed();
  pointer = addressed;
}
