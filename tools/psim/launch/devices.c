#include "tools/psim/launch/devices.h"

#include "tools/psim/launch/program.h"

#include <ctype.h>
#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* A counting process gives its answer as its exit status, above those that mean a failure. */
enum { COUNT_BASE = 128, COUNT_MOST = 127 };

/* -1 if the process failed. */
static int await_count(pid_t pid)
{
    int status = 0;
    while (pid > 0 && waitpid(pid, &status, 0) < 0 && errno == EINTR) continue;
    return WIFEXITED(status) && WEXITSTATUS(status) >= COUNT_BASE ? WEXITSTATUS(status) - COUNT_BASE
                                                                  : -1;
}

/* Asks the driver, as Paddle does. It starts threads and holds memory, so in another process. */
static int count_gpus(void)
{
    enum { CUDA_ERROR_STUB_LIBRARY = 34, CUDA_ERROR_NO_DEVICE = 100 };
    const pid_t pid = fork();
    if (pid != 0) return await_count(pid);
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    if (!driver) _exit(COUNT_BASE);
    int (*init)(unsigned) = __extension__(int (*)(unsigned)) dlsym(driver, "cuInit");
    int (*get_count)(int *) = __extension__(int (*)(int *)) dlsym(driver, "cuDeviceGetCount");
    const int status = init && get_count ? init(0) : -1;
    if (status == CUDA_ERROR_NO_DEVICE || status == CUDA_ERROR_STUB_LIBRARY) _exit(COUNT_BASE);
    int count = 0;
    _exit(status == 0 && get_count(&count) == 0 ? COUNT_BASE + MIN(count, COUNT_MOST) : 1);
}

/* Only Paddle's plugin for a custom device can count them. */
static int count_custom_devices(const char *kind, const char *python)
{
    char *path = program_find_python(python);
    if (!path) return -1;
    char *code = text_format("import os, sys, paddle\n"
                             "found = paddle.device.get_available_custom_device() or []\n"
                             "count = sum(name.split(':')[0] == sys.argv[1] for name in found)\n"
                             "os._exit(%d + min(count, %d))",
                             COUNT_BASE, COUNT_MOST);
    const pid_t pid = fork();
    if (pid == 0) {
        dup2(STDERR_FILENO, STDOUT_FILENO);
        execl(path, path, "-c", code, kind, NULL);
        _exit(1);
    }
    free(code);
    free(path);
    return await_count(pid);
}

static void set_kind(struct devices *devices, const char *kind)
{
    snprintf(devices->kind, sizeof devices->kind, "%s", kind);
}

static struct label visible_variable(const char *kind)
{
    struct label name;
    snprintf(name.text, sizeof name.text, "%.20s_VISIBLE_DEVICES", kind);
    for (char *c = name.text; *c; c++) *c = (char)toupper((unsigned char)*c);
    return name;
}

/* NULL if the variable sets no limit. */
static const char *limit_in(const char *variable)
{
    const char *visible = getenv(variable);
    if (!visible || strcmp(visible, "all") == 0) return NULL;
    return strcmp(visible, "-1") == 0 ? "" : visible;
}

/* Sets the kind. Returns the visible devices, or NULL if nothing limits them. */
static const char *find_visible(struct devices *devices, struct flag_reader reader)
{
    static const char *const variables[][2] = {{"XPULINK_VISIBLE_DEVICES", "xpu"},
                                               {"XPU_VISIBLE_DEVICES", "xpu"},
                                               {"CUDA_VISIBLE_DEVICES", "gpu"}};
    const char *custom = getenv("PADDLE_XCCL_BACKEND");
    devices->is_custom = custom && custom[0];
    if (devices->is_custom) {
        set_kind(devices, custom);
        return limit_in(visible_variable(custom).text);
    }
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        set_kind(devices, variables[i][1]);
        if (limit_in(variables[i][0])) return limit_in(variables[i][0]);
    }
    const char *origin = reader.words->flags[FLAG_DEVICES].origin;
    if (origin && strstr(origin, "xpu")) set_kind(devices, "xpu");
    if (origin && strstr(origin, "npu")) set_kind(devices, "npu");
    return NULL;
}

static void count_devices(struct devices *devices, struct flag_reader reader)
{
    const int count = devices->is_custom
                          ? count_custom_devices(devices->kind, reader_text(reader, FLAG_PYTHON))
                          : count_gpus();
    if (devices->is_custom && count <= 0)
        problems_environment(
            reader.problems, (struct place){0},
            "PADDLE_XCCL_BACKEND is %s, but Paddle %s; list them in %s or --devices", devices->kind,
            count < 0 ? "could not count such devices" : "finds no such device",
            visible_variable(devices->kind).text);
    else if (count < 0)
        problems_warning(reader.problems, (struct place){0},
                         "the GPU driver does not answer, so the job is set up for the CPU; "
                         "--devices names the GPUs to use");
    for (int i = 0; i < count; i++) VECTOR_PUSH(devices->labels, text_format("%d", i));
    devices->were_counted = true;
}

struct devices devices_find(struct flag_reader reader)
{
    struct devices devices = {0};
    const char *limit = find_visible(&devices, reader);
    const char *chosen = reader_text(reader, FLAG_DEVICES);
    struct strings visible = strings_split(limit, ',');
    devices.labels = strings_split(chosen ? chosen : limit, ',');
    if (!chosen && !limit) count_devices(&devices, reader);
    if (devices.labels.count == 0) set_kind(&devices, "cpu");
    for (size_t i = 0; i < devices.labels.count; i++) {
        const char *label = devices.labels.items[i];
        const size_t place =
            limit ? strings_find(&visible, label)
                  : (size_t)reader_parse(reader, FLAG_DEVICES, label, 0, DEVICES_MAX);
        if (limit && place == visible.count)
            reader_refuse(reader, FLAG_DEVICES,
                          "'%.40s' is not among the visible devices, '%.200s'", label, limit);
        VECTOR_PUSH(devices.selected, text_format("%zu", chosen ? place : i));
    }
    strings_free(&visible);
    return devices;
}

void devices_free(struct devices *devices)
{
    strings_free(&devices->labels);
    strings_free(&devices->selected);
}
