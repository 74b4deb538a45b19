/** Learns each engine's speed, predicts latencies, and routes on latency targets. */
@NullMarked
package io.epp.scheduling.plugins.latency;

import org.jspecify.annotations.NullMarked;
