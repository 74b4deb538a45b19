/** The fields of an EndpointPickerConfig, and the binding of YAML to records. */
@NullMarked
package io.epp.scheduling.config.schema;

import org.jspecify.annotations.NullMarked;
