/* A monochrome IIDC camera in place of libdc1394. It is compiled against the library's own headers,
   so the driver's structures, constants and argument types have to match the real ones. */
#include <dc1394/dc1394.h>

#define FEATURE(name, type, state) \
  dc1394error_t dc1394_feature_get_##name(dc1394camera_t *c, dc1394feature_t f, type *value) { \
    *value = state[f - DC1394_FEATURE_MIN]; return -unplugged; } \
  dc1394error_t dc1394_feature_set_##name(dc1394camera_t *c, dc1394feature_t f, type value) { \
    state[f - DC1394_FEATURE_MIN] = value; return -unplugged; }
#define VIDEO(name, type, first) \
  static type name = first; \
  dc1394error_t dc1394_video_get_##name(dc1394camera_t *c, type *value) { *value = name; return -unplugged; } \
  dc1394error_t dc1394_video_set_##name(dc1394camera_t *c, type value) { name = value; return -unplugged; }
#define ABLE(name, answer) \
  dc1394error_t dc1394_feature_##name(dc1394camera_t *c, dc1394feature_t f, dc1394bool_t *value) { \
    *value = answer; return -unplugged; }
#define AT(state, feature) state[DC1394_FEATURE_##feature - DC1394_FEATURE_MIN]
#define ALL [0 ... DC1394_FEATURE_NUM - 1]

int unplugged, corrupt_frames;
static int modes[] = {ALL = DC1394_FEATURE_MODE_AUTO}, powers[] = {ALL = 1}, absolutes[] = {ALL = 0};
static float values[] = {ALL = 0.03125};
static int bus, ring, polls, frames;
static dc1394camera_id_t id = {0, 0xb09d0100a1b2c3};
static dc1394camera_list_t list = {1, &id};
static dc1394camera_t camera = {.vendor = "Point Grey Research", .model = "Chameleon CMLN-13S2M"};
static unsigned char image[6][8][2];
static dc1394video_frame_t frame = {
  .image = image[0][0], .size = {8, 6}, .color_coding = DC1394_COLOR_CODING_MONO16, .data_depth = 12};

FEATURE(mode, dc1394feature_mode_t, modes)
FEATURE(power, dc1394switch_t, powers)
FEATURE(absolute_control, dc1394switch_t, absolutes)
FEATURE(absolute_value, float, values)
VIDEO(mode, dc1394video_mode_t, DC1394_VIDEO_MODE_640x480_MONO8)
VIDEO(framerate, dc1394framerate_t, DC1394_FRAMERATE_15)
VIDEO(iso_speed, dc1394speed_t, DC1394_ISO_SPEED_400)
VIDEO(transmission, dc1394switch_t, DC1394_OFF)
ABLE(is_present, 1)
ABLE(is_switchable, f != DC1394_FEATURE_SHUTTER && f != DC1394_FEATURE_GAIN)
ABLE(has_absolute_control, 1)

dc1394error_t dc1394_log_register_handler(dc1394log_t t, void (*h)(dc1394log_t, const char *, void *), void *u) { return 0; }
dc1394_t *dc1394_new(void) { return (dc1394_t *)&bus; }
void dc1394_free(dc1394_t *d) {}
dc1394error_t dc1394_camera_enumerate(dc1394_t *d, dc1394camera_list_t **l) { *l = &list; return d != (dc1394_t *)&bus; }
void dc1394_camera_free_list(dc1394camera_list_t *l) {}
dc1394camera_t *dc1394_camera_new(dc1394_t *d, uint64_t guid) { return guid == id.guid ? &camera : NULL; }
void dc1394_camera_free(dc1394camera_t *c) {}
dc1394error_t dc1394_video_get_supported_modes(dc1394camera_t *c, dc1394video_modes_t *m) {
  *m = (dc1394video_modes_t){3, {DC1394_VIDEO_MODE_640x480_MONO16, DC1394_VIDEO_MODE_1280x960_MONO8, DC1394_VIDEO_MODE_1280x960_MONO16}};
  return 0;
}
dc1394error_t dc1394_video_get_supported_framerates(dc1394camera_t *c, dc1394video_mode_t m, dc1394framerates_t *r) {
  *r = (dc1394framerates_t){2, {DC1394_FRAMERATE_3_75, DC1394_FRAMERATE_7_5}};
  return 0;
}
dc1394error_t dc1394_feature_get_absolute_boundaries(dc1394camera_t *c, dc1394feature_t f, float *low, float *high) {
  *low = f == DC1394_FEATURE_GAIN ? -5 : 1e-5, *high = AT(powers, FRAME_RATE) ? 0.066 : 2;
  return -unplugged;
}
dc1394error_t dc1394_capture_setup(dc1394camera_t *c, uint32_t buffers, uint32_t flags) {
  frames = 0;
  return ring++ || flags != DC1394_CAPTURE_FLAGS_DEFAULT || mode != DC1394_VIDEO_MODE_1280x960_MONO16 || framerate > DC1394_FRAMERATE_7_5;
}
dc1394error_t dc1394_capture_stop(dc1394camera_t *c) { return ring = 0; }
dc1394error_t dc1394_capture_enqueue(dc1394camera_t *c, dc1394video_frame_t *f) { return f != &frame; }
dc1394bool_t dc1394_capture_is_frame_corrupt(dc1394camera_t *c, dc1394video_frame_t *f) { return corrupt_frames && corrupt_frames--; }

/* Column x reads 1000 x for each second of exposure. A ring's first frame, and a corrupt one, are black. */
dc1394error_t dc1394_capture_dequeue(dc1394camera_t *c, dc1394capture_policy_t policy, dc1394video_frame_t **f) {
  int locked = AT(modes, SHUTTER) == DC1394_FEATURE_MODE_MANUAL && AT(absolutes, SHUTTER) && !AT(powers, GAMMA)
    && !AT(powers, EXPOSURE) && AT(modes, GAIN) == DC1394_FEATURE_MODE_MANUAL && AT(values, GAIN) == 0;
  *f = transmission && ++polls % 2 ? &frame : NULL;
  for (int i = 0; *f && i < 48; i++) {
    int value = locked && frames && !corrupt_frames ? 1000 * (i % 8) * AT(values, SHUTTER) : 0;
    image[i / 8][i % 8][0] = value >> 8, image[i / 8][i % 8][1] = value;
  }
  frames += *f != NULL;
  return -unplugged || policy != DC1394_CAPTURE_POLICY_POLL;
}
