/* Fourier transforms, their windows, and the mel scale. */
#include "formats/onnx/node.h"

#include <inttypes.h>
#include <math.h>

enum {
    LARGEST_RADIX = 32,   /* a product by a matrix this small costs less than another stage */
    LARGEST_PRIME = 4096, /* its matrix grows with the square */
};

/* The [rows, columns] matrix of exp(-2 pi i * row * column / period). */
static tg_tensor *roots_of_unity(const tg_tensor *like, tg_dim rows, tg_dim columns, tg_dim period)
{
    tg_graph *g = tg_graph_of(like);
    tg_shape shape = TG_SHAPE(rows, columns);
    tg_tensor *steps = tg_fmod(tg_mul(tg_iota(g, TG_I64, shape, 0), tg_iota(g, TG_I64, shape, 1)),
                               tg_from_dim(g, period));
    tg_tensor *turns = tg_div(tg_cast(steps, TG_F64), tg_from_dim(g, period));
    tg_tensor *angle = tg_mul_scalar(turns, -2 * M_PI);
    return tg_cast(tg_complex(tg_cos(angle), tg_sin(angle)), tg_dtype_of(like));
}

/* The greatest small factor of `length`, or else its least. */
static int64_t radix_of(int64_t length)
{
    for (int64_t radix = LARGEST_RADIX; radix > 1; radix--)
        if (length % radix == 0)
            return radix;
    for (int64_t radix = LARGEST_RADIX + 1; radix <= LARGEST_PRIME; radix++)
        if (length % radix == 0)
            return radix;
    tg_fail(TG_ERR_UNSUPPORTED,
            "the factor %" PRId64 " of the length is not supported: its primes "
            "exceed %d",
            length, LARGEST_PRIME);
}

/* Transforms the last axis by the mixed-radix form of Cooley and Tukey. Between stages the data is
 * [row, position, frequency]: each stage takes a factor from the positions to the frequencies. */
static tg_tensor *fourier_transform(tg_graph *g, tg_tensor *z)
{
    tg_shape shape = tg_shape_of(z);
    tg_dim rows = tg_onnx_span_size(z, 0, shape.count - 1), positions = tg_length(z, -1);
    tg_raise_graph_error(g);
    if (!tg_dim_is_number(positions))
        tg_fail(TG_ERR_UNSUPPORTED, "a transform of the symbolic length %s is not supported",
                tg_dim_text(g, positions));
    for (int64_t frequencies = 1; positions > 1;) {
        int64_t radix = radix_of(positions), rest = positions / radix;
        z = tg_dot_general(tg_reshape(z, TG_SHAPE(rows, radix, rest, frequencies)),
                           roots_of_unity(z, radix, radix, radix),
                           &(tg_dot_options){TG_AXES(1), TG_AXES(0)});
        z = tg_swap_axes(z, 2, 3);
        if (rest > 1)
            z = tg_mul(z, tg_unsqueeze(roots_of_unity(z, rest, radix, positions), -1));
        positions = rest;
        frequencies *= radix;
    }
    return tg_reshape(z, shape);
}

/* ONNX keeps the parts on a last axis, of length 1 for real numbers. The transform runs in f64,
 * since its error follows the largest frequency and would swamp the weak ones. */
static tg_tensor *complex_input(tg_onnx_node *node)
{
    tg_tensor *x = tg_cast(tg_onnx_input(node, 0), TG_F64);
    tg_dim parts = tg_length(x, -1);
    if (parts != 1 && parts != 2)
        tg_fail(TG_ERR_SHAPE, "the last axis must have the length 1 or 2");
    tg_tensor *real = tg_onnx_column(x, 0);
    return parts == 1 ? tg_cast(real, TG_C128) : tg_complex(real, tg_onnx_column(x, 1));
}

static tg_tensor *as_parts(tg_onnx_node *node, tg_tensor *z)
{
    return tg_onnx_like_input(node, tg_stack((tg_tensor *[]){tg_real(z), tg_imag(z)}, 2, -1));
}

static tg_dim one_side(tg_graph *g, tg_dim length)
{
    return tg_dim_add(g, tg_dim_div(g, length, 2), 1);
}

static tg_tensor *spectrum(tg_graph *g, tg_tensor *z, bool one_sided)
{
    z = fourier_transform(g, z);
    return one_sided ? tg_narrow(z, -1, 0, one_side(g, tg_length(z, -1))) : z;
}

/* The last axis cut, or padded with zeros, to `length`. */
static tg_tensor *fitted(tg_graph *g, tg_tensor *z, tg_dim length)
{
    z = tg_slice(z, -1, 0, length, 1);
    return tg_pad(z, TG_INTS(0), TG_INTS(tg_dim_sub(g, length, tg_length(z, -1))), NULL);
}

/* The whole spectrum of a real signal, from one side of it. */
static tg_tensor *mirrored(tg_graph *g, tg_tensor *z, tg_dim length)
{
    z = fitted(g, z, one_side(g, length));
    tg_tensor *inner = tg_narrow(z, -1, 1, tg_dim_sub(g, length, one_side(g, length)));
    return tg_concat((tg_tensor *[]){z, tg_conj(tg_flip(inner, TG_AXES(-1)))}, 2, -1);
}

static int transformed_axis(tg_onnx_node *node)
{
    int rank = tg_rank(tg_onnx_input(node, 0));
    int64_t given =
        tg_onnx_opset(node) < 20 ? tg_onnx_int(node, "axis", 1) : tg_onnx_input_number(node, 2, -2);
    int axis = tg_onnx_axis(given, rank);
    if (axis == rank - 1)
        tg_fail(TG_ERR_ARG, "the last axis holds the real and imaginary parts");
    return axis;
}

static tg_tensor *dft(tg_onnx_node *node)
{
    tg_graph *g = node->g;
    int axis = transformed_axis(node);
    bool inverse = tg_onnx_int(node, "inverse", 0), one_sided = tg_onnx_int(node, "onesided", 0);
    tg_tensor *z = tg_swap_axes(complex_input(node), axis, -1);
    tg_dim length = tg_length(z, -1);
    if (tg_onnx_has_input(node, 1))
        length = tg_onnx_input_dim(node, 1);
    else if (inverse && one_sided)
        length = tg_dim_mul(g, tg_dim_sub(g, length, 1), 2);
    if (!inverse)
        return as_parts(node, tg_swap_axes(spectrum(g, fitted(g, z, length), one_sided), axis, -1));

    z = tg_conj(fourier_transform(g, tg_conj((one_sided ? mirrored : fitted)(g, z, length))));
    tg_tensor *share = tg_reciprocal(tg_cast(tg_from_dim(g, length), TG_F64));
    z = tg_swap_axes(tg_mul(z, share), axis, -1);
    return tg_narrow(as_parts(node, z), -1, 0, one_sided ? 1 : 2);
}

static tg_tensor *stft(tg_onnx_node *node)
{
    tg_graph *g = node->g;
    tg_tensor *signal = complex_input(node), *window = tg_onnx_input(node, 2);
    tg_dim step = tg_onnx_input_dim(node, 1);
    tg_dim length = tg_onnx_has_input(node, 3) ? tg_onnx_input_dim(node, 3)
                                               : tg_length(window ? window : signal, -1);
    tg_dim last_frame = tg_dim_div(g, tg_dim_sub(g, tg_length(signal, -1), length), step);
    tg_shape shape = TG_SHAPE(tg_dim_add(g, last_frame, 1), length);
    tg_tensor *starts = tg_mul(tg_iota(g, TG_I64, shape, 0), tg_from_dim(g, step));
    tg_tensor *frames = tg_take(signal, tg_add(starts, tg_iota(g, TG_I64, shape, 1)), -1);
    if (window)
        frames = tg_mul(frames, tg_cast(tg_expect_shape(window, TG_SHAPE(length)), TG_F64));
    return as_parts(node, spectrum(g, frames, tg_onnx_int(node, "onesided", 1)));
}

static tg_tensor *as_output_type(tg_onnx_node *node, tg_tensor *x)
{
    return tg_onnx_declare_output(node, 0, x,
                                  tg_onnx_dtype_attribute(node, "output_datatype", TG_F32));
}

/* mean - first * cos(t) + second * cos(2t), over one turn of t. */
static tg_tensor *cosine_window(tg_onnx_node *node, double mean, double first, double second)
{
    tg_dim size = tg_onnx_input_dim(node, 0);
    tg_tensor *position = tg_iota(node->g, TG_F64, TG_SHAPE(size), 0);
    tg_dim period = tg_dim_sub(node->g, size, !tg_onnx_int(node, "periodic", 1));
    tg_tensor *t = tg_div(tg_mul_scalar(position, 2 * M_PI), tg_onnx_length_like(position, period));
    return as_output_type(node, tg_add(tg_affine(tg_cos(t), -first, mean),
                                       tg_mul_scalar(tg_cos(tg_add(t, t)), second)));
}

static tg_tensor *hann_window(tg_onnx_node *node)
{
    return cosine_window(node, 0.5, 0.5, 0);
}

static tg_tensor *hamming_window(tg_onnx_node *node)
{
    if (tg_onnx_opset(node) < 29)
        return cosine_window(node, 25.0 / 46, 21.0 / 46, 0);
    return cosine_window(node, tg_onnx_real(node, "alpha", 0.54F),
                         tg_onnx_real(node, "beta", 0.46F), 0);
}

static tg_tensor *blackman_window(tg_onnx_node *node)
{
    return cosine_window(node, 0.42, 0.5, 0.08);
}

/* Triangles between whole bins, whose corners are evenly spaced in log(1 + hertz / 700). */
static tg_tensor *mel_weight_matrix(tg_onnx_node *node)
{
    static const double knee_hertz = 700;
    tg_graph *g = node->g;
    int64_t bands = tg_onnx_input_number(node, 0, 0), length = tg_onnx_input_number(node, 1, 0);
    double low = log1p(tg_onnx_input_real(node, 3) / knee_hertz);
    double high = log1p(tg_onnx_input_real(node, 4) / knee_hertz);
    tg_tensor *mels = tg_affine(tg_arange(g, TG_F64, 0, tg_dim_add(g, bands, 2), 1),
                                (high - low) / ((double)bands + 2), low);
    tg_tensor *corners = tg_floor(tg_mul_scalar(tg_expm1(mels), knee_hertz * ((double)length + 1) /
                                                                    tg_onnx_input_real(node, 2)));

    tg_tensor *left = tg_narrow(corners, 0, 0, bands), *peak = tg_narrow(corners, 0, 1, bands);
    tg_tensor *right = tg_narrow(corners, 0, 2, bands);
    tg_tensor *bin = tg_iota(g, TG_F64, TG_SHAPE(one_side(g, length), 1), 0);
    tg_tensor *foot = tg_where(tg_lt(bin, peak), left, right);
    tg_tensor *height = tg_div(tg_abs(tg_sub(bin, peak)), tg_abs(tg_sub(foot, peak)));
    height = tg_maximum_scalar(tg_scalar_sub(1, height), 0);
    return as_output_type(node, tg_where(tg_eq(bin, peak), tg_scalar_like(bin, 1), height));
}

const tg_onnx_operator tg_onnx_signal_ops[] = {
    {"DFT", 17, 1, 3, dft},
    {"STFT", 17, 2, 4, stft},
    {"HannWindow", 17, 1, 1, hann_window},
    {"HammingWindow", 17, 1, 1, hamming_window},
    {"BlackmanWindow", 17, 1, 1, blackman_window},
    {"MelWeightMatrix", 17, 5, 5, mel_weight_matrix},
    {0},
};
