/* The layers of neural networks.
 *
 * An operand that is called optional may be NULL.
 *
 * Data is float, and all of one dtype. Images are [N, C, spatial...], with one or more spatial
 * axes. A list "by spatial axis" has a value for each, one value for all, or none for the default.
 * Over a length n, a kernel of k taps has the extent e = dilation * (k - 1) + 1, and comes to
 * (n + padding + padding_end - e) / stride + 1 windows, rounded down. That must be at least 1. */
#ifndef TGRAPH_NN_H
#define TGRAPH_NN_H

#include "tgraph/graph.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Activations. Each keeps the shape, and gives NaN for no finite input. */

/** maximum(x, 0), so NaN stays. */
TG_API TG_NODISCARD tg_tensor *tg_relu(tg_tensor *x);

/** x where x > 0, else slope * x. The usual slope is 0.01. */
TG_API TG_NODISCARD tg_tensor *tg_leaky_relu(tg_tensor *x, double slope);

/** x where x > 0, else alpha * (exp(x) - 1). The usual alpha is 1. */
TG_API TG_NODISCARD tg_tensor *tg_elu(tg_tensor *x, double alpha);

/** 1 / (1 + exp(-x)). */
TG_API TG_NODISCARD tg_tensor *tg_sigmoid(tg_tensor *x);

/** x * sigmoid(x). */
TG_API TG_NODISCARD tg_tensor *tg_silu(tg_tensor *x);

/** x / 2 * (1 + erf(x / sqrt(2))). */
TG_API TG_NODISCARD tg_tensor *tg_gelu(tg_tensor *x);

/** x / 2 * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3))), which approximates tg_gelu. */
TG_API TG_NODISCARD tg_tensor *tg_gelu_tanh(tg_tensor *x);

/** log(1 + exp(x)), without overflow. */
TG_API TG_NODISCARD tg_tensor *tg_softplus(tg_tensor *x);

/* Normalization. Each keeps the shape. Variances are means of squared deviations, and `epsilon`,
 * usually 1e-5, is added to them under the root. Every `scale` and `bias` is optional. */

/** exp(x) / sum(exp(x)) along `axis`, without overflow. A row that is all -inf gives NaN. */
TG_API TG_NODISCARD tg_tensor *tg_softmax(tg_tensor *x, int axis);

/** The logarithm of tg_softmax, which stays accurate where that would underflow. */
TG_API TG_NODISCARD tg_tensor *tg_log_softmax(tg_tensor *x, int axis);

/** (x - mean) / sqrt(variance + epsilon) * scale + bias, over the axes from `first_axis` on.
 *  `scale` and `bias` broadcast to x. */
TG_API TG_NODISCARD tg_tensor *tg_layer_norm(tg_tensor *x, int first_axis, tg_tensor *scale,
                                             tg_tensor *bias, double epsilon);

/** x / sqrt(mean(x^2) + epsilon) * scale, over the axes from `first_axis` on. `scale` broadcasts
 *  to x. */
TG_API TG_NODISCARD tg_tensor *tg_rms_norm(tg_tensor *x, int first_axis, tg_tensor *scale,
                                           double epsilon);

/** Normalizes x [N, C, ...] by given statistics, as in inference. The other operands are [C]. */
TG_API TG_NODISCARD tg_tensor *tg_batch_norm(tg_tensor *x, tg_tensor *mean, tg_tensor *variance,
                                             tg_tensor *scale, tg_tensor *bias, double epsilon);

/** Normalizes each sample of x [N, C, ...] over each of `groups` equal blocks of channels.
 *  `scale` and `bias` are [C]. With C groups this is instance normalization. */
TG_API TG_NODISCARD tg_tensor *tg_group_norm(tg_tensor *x, int groups, tg_tensor *scale,
                                             tg_tensor *bias, double epsilon);

/** x / max(length, 1e-12), where the length is Euclidean, along `axis`. Zeros stay zeros. */
TG_API TG_NODISCARD tg_tensor *tg_normalize(tg_tensor *x, int axis);

/* Dense layers */

/** x [..., I] times weight [I, O], plus an optional bias [O], gives [..., O]. For a weight that is
 *  stored as [O, I], as in PyTorch, pass its transpose, which costs nothing. */
TG_API TG_NODISCARD tg_tensor *tg_linear(tg_tensor *x, tg_tensor *weight, tg_tensor *bias);

/** The rows of `table` [V, D] at integer `indices` [...], as [..., D]. An index outside 0..V-1,
 *  a negative one too, makes the run fail with TG_ERR_RANGE. */
TG_API TG_NODISCARD tg_tensor *tg_embedding(tg_tensor *table, tg_tensor *indices);

/** Which of Lk keys j the query i of Lq may see. */
typedef enum {
    TG_CAUSAL_NONE,         /**< All. */
    TG_CAUSAL_TOP_LEFT,     /**< j <= i, as in PyTorch. */
    TG_CAUSAL_BOTTOM_RIGHT, /**< j <= i + Lk - Lq, which suits a cache of earlier keys. */
} tg_causal;

/** What happens to the scores, in the order of the fields. */
typedef struct {
    double scale;          /**< Multiplies them. By default 1 / sqrt(D); TG_ZERO is 0. */
    double softcap;        /**< If set to c > 0, they become c * tanh(scores / c). */
    tg_tensor *masked_out; /**< Bool, broadcast to [B, H, Lq, Lk]. True hides a key. */
    tg_causal causal;
    tg_tensor *bias; /**< Broadcast to [B, H, Lq, Lk], and added. */
} tg_attention_options;

/** softmax(q k^T * scale) v: q [B, H, Lq, D], k [B, G, Lk, D] and v [B, G, Lk, E] give
 *  [B, H, Lq, E]. G divides H, and consecutive query heads share a head of k and v. A query that
 *  sees no key gives zeros. */
TG_API TG_NODISCARD tg_tensor *tg_attention(tg_tensor *q, tg_tensor *k, tg_tensor *v,
                                            const tg_attention_options *options);

/** The same as tg_attention, spelled out in basic operations, for checking it. */
TG_API TG_NODISCARD tg_tensor *tg_attention_fallback(tg_tensor *q, tg_tensor *k, tg_tensor *v,
                                                     const tg_attention_options *options);

typedef struct {
    int blank;          /**< The class that separates labels. */
    bool zero_infinity; /**< A target that no labeling spells has the loss 0, not infinity. */
} tg_ctc_options;

/** For each of N samples, minus the log of the probability of all the labelings of its frames that
 *  give its target once repeats are merged and blanks removed. `log_probs` is [T, N, C], `targets`
 *  [N, S], and both lengths [N]. What lies beyond a sample's lengths has no effect.
 *  A length outside 0..T or 0..S, or a used label that is the blank or no class, fails the run with
 *  TG_ERR_RANGE. */
TG_API TG_NODISCARD tg_tensor *tg_ctc_loss(tg_tensor *log_probs, tg_tensor *targets,
                                           tg_tensor *input_lengths, tg_tensor *target_lengths,
                                           const tg_ctc_options *options);

/* Convolutions. Every `bias` is optional, and has one element an output channel. */

/** The lists are by spatial axis. */
typedef struct {
    tg_ints stride;      /**< By default 1. */
    tg_ints dilation;    /**< By default 1. */
    tg_ints padding;     /**< Zeros at the start. By default none. */
    tg_ints padding_end; /**< By default the same as `padding`. */
    int groups;          /**< Blocks of channels that do not mix. By default 1. */
} tg_conv_options;

/** Correlates x [N, C, ...] with weight [O, C / groups, taps...], giving [N, O, windows...].
 *  It also takes integers, whose sums wrap. */
TG_API TG_NODISCARD tg_tensor *tg_conv(tg_tensor *x, tg_tensor *weight, tg_tensor *bias,
                                       const tg_conv_options *options);

/** As in tg_conv_options, but padding is cut from the result. */
typedef struct {
    tg_ints stride, dilation, padding, padding_end;
    tg_ints output_padding; /**< Lengthens the end of the result. By default 0. */
    int groups;
} tg_conv_transpose_options;

/** The transpose of tg_conv, on x [N, C, ...] and weight [C, O / groups, taps...]: input i and
 *  tap t add into position i * stride + t * dilation - padding. A length n becomes
 *  (n - 1) * stride + e - padding - padding_end + output_padding. */
TG_API TG_NODISCARD tg_tensor *tg_conv_transpose(tg_tensor *x, tg_tensor *weight, tg_tensor *bias,
                                                 const tg_conv_transpose_options *options);

/** tg_conv of x [N, C, H, W] with each tap moved by `offset` [N, 2 * G * kh * kw, oh, ow] and
 *  weighted by an optional `mask` [N, G * kh * kw, oh, ow]. Each of the G `offset_groups` moves a
 *  block of channels. Offsets are in pixels, and for each tap the vertical one comes first.
 *  Sampling is bilinear, with zeros outside the image and at a coordinate that is NaN. */
TG_API TG_NODISCARD tg_tensor *tg_deform_conv2d(tg_tensor *x, tg_tensor *offset, int offset_groups,
                                                tg_tensor *mask, tg_tensor *weight, tg_tensor *bias,
                                                const tg_conv_options *options);

/** Copies each window of x [N, C, ...] into a column of [N, C * taps, windows]. `kernel` is by
 *  spatial axis, and `groups` must stay at its default. */
TG_API TG_NODISCARD tg_tensor *tg_unfold(tg_tensor *x, tg_ints kernel,
                                         const tg_conv_options *options);

/* Pooling. With a `kernel` by spatial axis, x [N, C, ...] gives [N, C, windows...]. */

/** The lists are by spatial axis. */
typedef struct {
    tg_ints stride;       /**< By default the kernel. */
    tg_ints dilation;     /**< By default 1. */
    tg_ints padding;      /**< At the start. By default none. */
    tg_ints padding_end;  /**< By default the same as `padding`. */
    bool ceil_mode;       /**< Rounds the count up, less a last window that starts past x. */
    bool exclude_padding; /**< An average divides by the taps inside x, not those in the padding. */
} tg_pool_options;

/** The greatest element of each window: NaN if it holds one, -inf if it holds only padding. */
TG_API TG_NODISCARD tg_tensor *tg_max_pool(tg_tensor *x, tg_ints kernel,
                                           const tg_pool_options *options);

/** tg_max_pool, which also sets `*indices` to the i64 position of each result within its
 *  row-major plane of x, or to NULL on failure. A tie goes to the first element, but among NaNs to
 *  the last. A window of only padding has the index -1. */
TG_API TG_NODISCARD tg_tensor *tg_max_pool_with_indices(tg_tensor *x, tg_ints kernel,
                                                        const tg_pool_options *options,
                                                        tg_tensor **indices);

/** The mean of each window, or 0 if it holds only padding. Taps past the end padding, which
 *  `ceil_mode` can make, never count. */
TG_API TG_NODISCARD tg_tensor *tg_avg_pool(tg_tensor *x, tg_ints kernel,
                                           const tg_pool_options *options);

/** Averages x [N, C, ...] down to `size`, by spatial axis. From n elements to m, cell o covers
 *  those from floor(o * n / m) up to but excluding ceil((o + 1) * n / m). */
TG_API TG_NODISCARD tg_tensor *tg_adaptive_avg_pool(tg_tensor *x, tg_shape size);

/* Resampling */

/** The place u where output o of m lies among n inputs. */
typedef enum {
    TG_COORDINATES_HALF_PIXEL,    /**< (o + 0.5) * n / m - 0.5. */
    TG_COORDINATES_ALIGN_CORNERS, /**< o * (n - 1) / (m - 1), or 0 if m = 1. */
    TG_COORDINATES_ASYMMETRIC,    /**< o * n / m. */
    TG_COORDINATES_CENTRED, /**< Half-pixel, with the centres aligned, which a `scale` may part. */
    TG_COORDINATES_CROP,    /**< Evenly from first * (n - 1) to last * (n - 1); midway if m = 1. */
} tg_coordinates;

/** How the value at u is found. Except in Lanczos, an index past an edge reads that edge.
 *
 *  With a `scale`, the nearest modes find u in f32, so that 1/3 takes every third element:
 *  the first two as PyTorch does, and the last four as ONNX Runtime does. Without one u is exact,
 *  except that the last four follow those two where both round it to another element. */
typedef enum {
    TG_RESAMPLE_NEAREST,       /**< Element floor(o * n / m), whatever the coordinates. */
    TG_RESAMPLE_NEAREST_EXACT, /**< Element floor((o + 0.5) * n / m), whatever the coordinates. */
    TG_RESAMPLE_LINEAR,        /**< A blend of two neighbours: bilinear, on two axes. */
    TG_RESAMPLE_CUBIC,         /**< Four taps of a cubic. May overshoot. */
    TG_RESAMPLE_LANCZOS3,      /**< Six taps. Those outside x are dropped, and the rest rescaled. */
    TG_RESAMPLE_NEAREST_FLOOR, /**< Element floor(u). */
    TG_RESAMPLE_NEAREST_CEIL,  /**< Element ceil(u). */
    TG_RESAMPLE_NEAREST_HALF_DOWN, /**< The element nearest to u, and on a tie the lower. */
    TG_RESAMPLE_NEAREST_HALF_UP,   /**< The element nearest to u, and on a tie the upper. */
} tg_interpolation;

typedef struct {
    tg_interpolation mode;
    tg_coordinates coordinates;
    /** For each length of `size`, what stands for m / n in the coordinates, if not that ratio. */
    double scale[TG_MAX_RANK];
    double cubic_coefficient; /**< By default -0.75; TG_ZERO is 0. */
    bool antialias;           /**< Widens a filter by the factor that an axis shrinks by. */
    bool exclude_outside;     /**< Treats the taps outside x as Lanczos does. */
    /** For a crop: its ends for each length of `size`, and the value where u is outside x. */
    double first[TG_MAX_RANK], last[TG_MAX_RANK], outside;
} tg_interpolate_options;

/** Resamples the last axes of x to the lengths in `size`, each on its own.
 *  Every length must be at least 1, before and after. */
TG_API TG_NODISCARD tg_tensor *tg_interpolate(tg_tensor *x, tg_shape size,
                                              const tg_interpolate_options *options);

#ifdef __cplusplus
}
#endif

#endif
