/** JMH benchmarks; docs/performance.md has their figures. */
@NullMarked
package io.epp.bench;

import org.jspecify.annotations.NullMarked;
