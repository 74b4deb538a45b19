/** JMH benchmarks; docs/benchmarks.md has their figures. */
@NullMarked
package io.epp.bench;

import org.jspecify.annotations.NullMarked;
