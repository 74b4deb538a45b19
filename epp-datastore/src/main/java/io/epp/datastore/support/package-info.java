/**
 * Helpers that are not about endpoints: reading YAML, watching files, counting and throttling.
 */
@NullMarked
package io.epp.datastore.support;

import org.jspecify.annotations.NullMarked;
