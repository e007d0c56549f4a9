// Prints its pid, and then the number of each signal that it gets, until SIGUSR2.
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

int main(void) {
  int wanted[] = {SIGHUP, SIGINT, SIGUSR1, SIGUSR2, SIGTERM, SIGCONT}, signal = 0;
  sigset_t set;
  sigemptyset(&set);
  for (int i = 0; i < 6; i++) sigaddset(&set, wanted[i]);
  sigprocmask(SIG_BLOCK, &set, 0);
  // The wrapper starts its witness just after the program.
  usleep(300000);
  setlinebuf(stdout);
  printf("%d\n", getpid());
  while (signal != SIGUSR2 && !sigwait(&set, &signal)) printf("%d\n", signal);
}
