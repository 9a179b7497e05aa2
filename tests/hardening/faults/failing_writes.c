/* failing_writes PROGRAM ARGUMENT...
 * Runs a program whose writes, syncs and renames may fail as on a full disk. The kernel asks us about each
 * call, because those that the C library makes for fwrite cannot be reached by the linker. */
#include "engine/base/arithmetic.h"
#include "tests/hardening/faults/chances.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <semaphore.h>
#include <stddef.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EXIT_UNSUPPORTED = 77, EXIT_SIGNAL = 128 };

static const int ON_OPEN_FILES[] = {SYS_write,     SYS_writev, SYS_pwrite64, SYS_pwritev,
                                    SYS_ftruncate, SYS_fsync,  SYS_fdatasync};
static const int ON_NAMES[] = {
#ifdef SYS_rename
    SYS_rename, SYS_mkdir,
#endif
    SYS_renameat, SYS_renameat2, SYS_mkdirat};
enum { CALLS = FN_COUNT(ON_OPEN_FILES) + FN_COUNT(ON_NAMES) };

static int listener;
static sem_t listening;

/* Holds for this thread and its children. */
static int listen_to_calls(void) {
    struct sock_filter steps[CALLS + 3] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        [CALLS + 1] = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF)};
    for (int i = 0; i < CALLS; i++) {
        const int call = i < FN_COUNT(ON_NAMES) ? ON_NAMES[i] : ON_OPEN_FILES[i - FN_COUNT(ON_NAMES)];
        steps[1 + i] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, CALLS - i, 0);
    }
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
                        &(struct sock_fprog){FN_COUNT(steps), steps});
}

/* Pipes and terminals never fail, or no error could be told. */
static bool needs_the_disk(const struct seccomp_notif *call) {
    for (int i = 0; i < FN_COUNT(ON_NAMES); i++)
        if (call->data.nr == ON_NAMES[i])
            return true;
    char path[64];
    struct stat status;
    snprintf(path, sizeof path, "/proc/%u/fd/%d", call->pid, (int)call->data.args[0]);
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

static void *answer_calls(void *unused) {
    sem_wait(&listening);
    while (listener >= 0) {
        struct seccomp_notif call = {};
        if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) != 0)
            continue;
        const bool fails = needs_the_disk(&call) && fails_now();
        ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND,
              &(struct seccomp_notif_resp){call.id, .error = fails ? -ENOSPC : 0,
                                           .flags = fails ? 0 : SECCOMP_USER_NOTIF_FLAG_CONTINUE});
    }
    return unused;
}

int main(int argc, char **argv) {
    pthread_t answerer;
    if (argc < 2 || sem_init(&listening, 0, 0) != 0 ||
        pthread_create(&answerer, nullptr, answer_calls, nullptr) != 0)
        return EXIT_FAILURE;
    listener = listen_to_calls();
    sem_post(&listening);
    if (listener < 0)
        return EXIT_UNSUPPORTED;
    const pid_t child = fork();
    if (child == 0)
        _exit(execvp(argv[1], argv + 1));
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) < 0)
        return EXIT_FAILURE;
    return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_SIGNAL + WTERMSIG(status);
}
