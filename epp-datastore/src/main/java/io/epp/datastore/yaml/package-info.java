/** Reads the YAML and JSON that people write, keeping each value's line for error messages. */
@NullMarked
package io.epp.datastore.yaml;

import org.jspecify.annotations.NullMarked;
