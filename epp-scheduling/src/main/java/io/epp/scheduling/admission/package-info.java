/** Decides whether and when a request may be scheduled: shedding, and flow control's queues. */
@NullMarked
package io.epp.scheduling.admission;

import org.jspecify.annotations.NullMarked;
