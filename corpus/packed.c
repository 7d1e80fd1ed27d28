/* gzip files. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/files.h"
#include "corpus/corpus.h"

/* Stops once it has more than the limit. */
static size_t read_stream(gzFile stream, char **bytes) {
  size_t length = 0;
  for (size_t room = 1 << 14;; room = kd_min(4 * (int64_t)room, KD_MAX_TEXT + 1)) {
    *bytes = kd_reallocate(*bytes, room + 1, 1);
    const int got = gzread(stream, *bytes + length, (unsigned)(room - length));
    length += got > 0 ? (size_t)got : 0;
    (*bytes)[length] = '\0';
    if (length < room || length > KD_MAX_TEXT) return length;
  }
}

bool kd_read_packed(const char *path, char **bytes, size_t *length, kd_error *error) {
  *bytes = NULL;
  const int file = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
  gzFile stream = file < 0 ? NULL : gzdopen(file, "rb");
  if (!stream) {
    kd_fail(error, "cannot read %s: %s", path, strerror(errno));
    return false;
  }
  *length = read_stream(stream, bytes);
  const int cause = errno;
  int status;
  gzerror(stream, &status);
  gzclose(stream);
  if (status == Z_OK && *length <= KD_MAX_TEXT) return true;
  free(*bytes);
  *bytes = NULL;
  if (status == Z_OK)
    kd_fail(error, "%s: it holds more than the limit of %d MiB", path, KD_MAX_TEXT >> 20);
  else if (status == Z_ERRNO)
    kd_fail(error, "cannot read %s: %s", path, strerror(cause));
  else
    kd_fail(error, "%s: it is damaged: the gzip stream is %s", path,
            status == Z_BUF_ERROR ? "cut short" : "corrupt");
  return false;
}

bool kd_write_packed(const char *path, const void *bytes, size_t length, kd_error *error) {
  enum { GZIP_WINDOW = 15 + 16, MEMORY_LEVEL = 8 };
  z_stream stream = {.next_in = bytes, .avail_in = (uInt)length};
  if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL,
                   Z_DEFAULT_STRATEGY) != Z_OK)
    kd_on_no_memory();
  stream.avail_out = (uInt)deflateBound(&stream, length);
  unsigned char *packed = stream.next_out = kd_allocate(stream.avail_out, 1);
  const bool whole = deflate(&stream, Z_FINISH) == Z_STREAM_END;
  deflateEnd(&stream);

  char *folder = kd_folder_of(path);
  const bool written = (whole || kd_fail_as(error, KD_OWN_FAILURE, "cannot compress %s", path)) &&
                       kd_make_folder(folder, error) &&
                       kd_write_file(path, packed, stream.total_out, error);
  free(folder);
  free(packed);
  return written;
}
