/** Measures whole pickers from outside, through their ext-proc ports. docs/performance.md has the method. */
@NullMarked
package io.epp.bench.process;

import org.jspecify.annotations.NullMarked;
