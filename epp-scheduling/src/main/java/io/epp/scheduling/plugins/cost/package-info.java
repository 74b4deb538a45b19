/**
 * The default policy, which weighs the prefill work that a request would cause against each endpoint's load.
 */
@NullMarked
package io.epp.scheduling.plugins.cost;

import org.jspecify.annotations.NullMarked;
