/* As much of Zephyr, ESP-IDF and Arduino as the packages' examples use, with standard input and output as the audio.
 * It shows that the examples are sound C and process the right samples, and nothing about the real systems. */
#pragma once
#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

static inline size_t take(void *to, size_t bytes)
{
    if (fread(to, 1, bytes, stdin) < bytes)
        exit(0);
    return bytes;
}

static inline int give(const void *from, size_t bytes)
{
    return fwrite(from, 1, bytes, stdout) < bytes;
}

#if defined(ZEPHYR)
struct device;
struct i2s_config {
    int word_size, channels, format, options, frame_clk_freq, timeout;
    void *mem_slab;
    size_t block_size;
};
enum { I2S_FMT_DATA_FORMAT_I2S, I2S_FMT_DATA_FORMAT_PCM_SHORT };
#define K_MEM_SLAB_DEFINE_STATIC(name, size, count, alignment) static _Alignas(alignment) char name[size]
#define DEVICE_DT_GET(node) NULL
#define printk(...) fprintf(stderr, __VA_ARGS__)
#define device_is_ready(device) !(device)
#define k_mem_slab_alloc(slab, block, wait) (*(block) = (slab), 0)
#define i2s_configure(device, direction, config) ((config)->frame_clk_freq != 16000)
#define i2s_trigger(device, direction, command) 0
#define i2s_read(device, block, bytes) !(*(bytes) = take(*(block), config.block_size))
#define i2s_write(device, block, bytes) give(block, bytes)
#elif defined(ESP_IDF)
typedef int i2s_chan_handle_t, i2s_data_bit_width_t;
typedef struct { bool auto_clear; uint32_t dma_frame_num; } i2s_chan_config_t;
typedef struct { int clk_cfg, slot_cfg; struct { int mclk, bclk, ws, dout, din; } gpio_cfg; } i2s_std_config_t, i2s_tdm_config_t;
enum { I2S_GPIO_UNUSED, GPIO_NUM_4, GPIO_NUM_5, GPIO_NUM_18, GPIO_NUM_19 };
#define I2S_CHANNEL_DEFAULT_CONFIG(port, role) {0}
#define I2S_STD_CLK_DEFAULT_CONFIG(rate) rate
#define I2S_TDM_CLK_DEFAULT_CONFIG(rate) rate
#define I2S_STD_PHILIPS_SLOT_DEFAULT_CONFIG(width, mode) width
#define I2S_TDM_PHILIPS_SLOT_DEFAULT_CONFIG(width, mode, mask) width
#define ESP_ERROR_CHECK(error) if (error) abort()
#define i2s_new_channel(config, out, in) (*(out) = 1, *(in) = 2, !(config)->auto_clear)
#define i2s_channel_init_std_mode(channel, config) (config)->clk_cfg != 16000
#define i2s_channel_init_tdm_mode i2s_channel_init_std_mode
#define i2s_channel_enable(channel) 0
#define i2s_channel_read(channel, to, size, bytes, ms) channel != 2 || !(*(bytes) = take(to, size))
#define i2s_channel_write(channel, from, size, bytes, ms) channel != 1 || give(from, size)
#define xTaskCreate(task, ...) task(NULL)
#define vTaskDelete(task) abort()
void app_main(void);
int main(void) { app_main(); }
#else
static struct {
    void begin(long) {}
    void println(const char *) { abort(); }
    size_t readBytes(char *to, size_t bytes) { return take(to, bytes < 50 ? bytes : 50); }
    void write(const uint8_t *from, size_t bytes) { give(from, bytes); }
} Serial;
void setup(), loop();
int main() { for (setup();;) loop(); }
#endif
