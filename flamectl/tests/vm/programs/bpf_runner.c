/* Loads the BPF program "count_down", creates the file "ready", and runs the program for ever. */
#include <fcntl.h>
#include <linux/bpf.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

static const struct bpf_insn count_down[] = {
    {.code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = 2000},
    {.code = BPF_ALU64 | BPF_SUB | BPF_K, .imm = 1},
    {.code = BPF_JMP | BPF_JNE | BPF_K, .off = -2},
    {.code = BPF_JMP | BPF_EXIT},
};
static union bpf_attr load, run;
static char packet[64];

int main(void) {
    load.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
    load.insns = (long)count_down;
    load.insn_cnt = sizeof count_down / sizeof *count_down;
    load.license = (long)"Dual MIT/GPL";
    snprintf(load.prog_name, sizeof load.prog_name, "count_down");
    run.test.prog_fd = syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof load);
    run.test.data_in = (long)packet;
    run.test.data_size_in = sizeof packet;
    run.test.repeat = 10000;
    close(creat("ready", 0600));
    while (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &run, sizeof run) == 0) {}
    perror("bpf");
    return 1;
}
