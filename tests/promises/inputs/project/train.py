import tensorflow as tf
import mystery

tf.contrib.layers.flatten(tf.Session())
