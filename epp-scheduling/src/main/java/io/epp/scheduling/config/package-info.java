/** Turns an EndpointPickerConfig of any generation into a {@link io.epp.scheduling.Policy}. */
@NullMarked
package io.epp.scheduling.config;

import org.jspecify.annotations.NullMarked;
