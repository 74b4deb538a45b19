/** Gathers the evidence on each engine from the requests that it is given, and keeps requests away from broken ones. */
@NullMarked
package io.epp.scheduling.health;

import org.jspecify.annotations.NullMarked;
