/** What discovery gives a process that serves many pools. */
@NullMarked
package io.epp.datastore.fleet;

import org.jspecify.annotations.NullMarked;
