/* The CUDA emulator names an instruction as {{LIBRARY+0xOFFSET}}, and the command finds its line.
 * The command lives on, so it looks each up once, however often a case fails as it is shrunk. */
#ifndef KD_WORKER_SOURCE_LINES_H
#define KD_WORKER_SOURCE_LINES_H

/* The text with FILE:LINE in the place of each, for the caller to free. */
char *kd_with_source_lines(const char *text);

#endif
