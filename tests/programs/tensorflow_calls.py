"""A program for the recorder. Each `#:` line is one that its workload must have, and no other."""

import keras
import numpy as np
import tensorflow as tf

for value in (1.0, 2.0):
    tf.nn.conv2d(tf.fill([1, 8, 8, 3], value), tf.ones([3, 2, 3, 4]), [2, 1], "SAME")
#: conv nhwc n=1 c=3 size=8x8 m=4 groups=1 kernel=3x2 stride=2x1 pad=same count=2

tf.cast(tf.pad([[1, 2], [3, 4]], [[1, 2], [3, 4]]), tf.float32)
#: pad i32 nchw shape=2x2 pad=1:2x3:4 mode=constant value=0 count=1

tf.pad(tf.ones([2]), [[0, 1]], constant_values=-np.inf)
#: pad nchw shape=2 pad=0:1 mode=constant value=-inf count=1

tf.nn.max_pool2d(tf.ones([1, 2, 2, 6]), [1, 1, 1, 3], [1, 1, 1, 3], "VALID")
#: depth_maxpool nhwc n=1 c=6 size=2x2 depth=3 count=1

tf.nn.conv2d_transpose(tf.ones([1, 3, 3, 4]), tf.ones([3, 3, 2, 4]), [1, 6, 6, 2], 2)
#: conv_grad_input nhwc n=1 c=2 size=6x6 m=4 groups=1 kernel=3x3 stride=2x2 pad=same count=1

x = tf.Variable(tf.ones([1, 3, 3, 2]))
with tf.GradientTape() as tape:
    y = tf.pad(x, [[0, 0], [1, 0], [0, 1], [0, 0]], "SYMMETRIC")
    y = tf.nn.depthwise_conv2d(y, tf.ones([2, 2, 2, 3]), [1] * 4, [[0, 0], [1, 0], [0, 0], [0, 0]])
    y = tf.nn.avg_pool2d(y, 2, 1, "SAME")
tape.gradient(y, x)
#: pad nchw shape=1x3x3x2 pad=0:0x1:0x0:1x0:0 mode=symmetric count=1
#: pad_grad nchw shape=1x3x3x2 pad=0:0x1:0x0:1x0:0 mode=symmetric count=1
#: conv nhwc n=1 c=2 size=4x4 m=6 groups=2 kernel=2x2 stride=1x1 pad=1:0x0:0 count=1
#: conv_grad_input nhwc n=1 c=2 size=4x4 m=6 groups=2 kernel=2x2 stride=1x1 pad=1:0x0:0 count=1
#: conv_grad_weight nhwc n=1 c=2 size=4x4 m=6 groups=2 kernel=2x2 stride=1x1 pad=1:0x0:0 count=1
#: avgpool nhwc n=1 c=6 size=4x3 kernel=2x2 stride=1x1 pad=same count=1
#: avgpool_grad nhwc n=1 c=6 size=4x3 kernel=2x2 stride=1x1 pad=same count=1


@tf.function(input_signature=[tf.TensorSpec([None, 4, 4, 1]), tf.TensorSpec([], tf.int32)])
def looping(x, times):
    for _ in tf.range(times):
        x += tf.nn.max_pool2d(x, 3, 1, "SAME")
    return x


print(int(tf.reduce_sum(looping(tf.ones([5, 4, 4, 1]), 3))))
#: maxpool nhwc n=5 c=1 size=4x4 kernel=3x3 stride=1x1 pad=same count=3


@tf.function
def branching(x):
    return tf.nn.max_pool2d(x, 3, 3, "VALID") if x[0, 0, 0, 0] > 0 else x[:, :1, :1]


with tf.GradientTape() as tape:
    y = branching(x)
tape.gradient(y, x)
#: maxpool nhwc n=1 c=2 size=3x3 kernel=3x3 stride=3x3 pad=valid count=1
#: maxpool_grad nhwc n=1 c=2 size=3x3 kernel=3x3 stride=3x3 pad=valid count=1

module = tf.Module()
module.looping = looping
tf.saved_model.save(module, "saved")
tf.saved_model.load("saved").looping(tf.ones([2, 4, 4, 1]), 1)
#: maxpool nhwc n=2 c=1 size=4x4 kernel=3x3 stride=1x1 pad=same count=1

compiled = tf.function(lambda x: tf.nn.avg_pool2d(x, 2, 2, "VALID"), jit_compile=True)
compiled(tf.ones([1, 2, 2, 1]))
tf.function(lambda x: compiled(x) + 1)(tf.ones([1, 2, 2, 1]))
#: avgpool nhwc n=1 c=1 size=2x2 kernel=2x2 stride=2x2 pad=valid count=2

layers = [keras.layers.Conv2D(4, 3, activation="relu"), keras.layers.MaxPooling2D()]
model = keras.Sequential([keras.Input([8, 8, 1]), *layers, keras.layers.GlobalAveragePooling2D()])
model.compile("sgd", "mse")
model.fit(np.ones([7, 8, 8, 1]), np.ones([7, 4]), batch_size=3, verbose=0)
#: relu n=432 count=2
#: relu n=144 count=1
#: relu_grad n=432 count=2
#: relu_grad n=144 count=1
#: conv nhwc n=3 c=1 size=8x8 m=4 groups=1 kernel=3x3 stride=1x1 pad=valid count=2
#: conv nhwc n=1 c=1 size=8x8 m=4 groups=1 kernel=3x3 stride=1x1 pad=valid count=1
#: conv_grad_weight nhwc n=3 c=1 size=8x8 m=4 groups=1 kernel=3x3 stride=1x1 pad=valid count=2
#: conv_grad_weight nhwc n=1 c=1 size=8x8 m=4 groups=1 kernel=3x3 stride=1x1 pad=valid count=1
#: maxpool nhwc n=3 c=4 size=6x6 kernel=2x2 stride=2x2 pad=valid count=2
#: maxpool nhwc n=1 c=4 size=6x6 kernel=2x2 stride=2x2 pad=valid count=1
#: maxpool_grad nhwc n=3 c=4 size=6x6 kernel=2x2 stride=2x2 pad=valid count=2
#: maxpool_grad nhwc n=1 c=4 size=6x6 kernel=2x2 stride=2x2 pad=valid count=1
#: adaptive_avgpool nhwc n=3 c=4 size=3x3 out=1x1 count=2
#: adaptive_avgpool nhwc n=1 c=4 size=3x3 out=1x1 count=1

tf.nn.softmax(tf.matmul(tf.ones([2, 3, 4]), tf.ones([2, 5, 4]), transpose_b=True))
#: matmul batch=2 m=3 k=4 n=5 count=1
#: softmax rows=6 cols=5 count=1
