/** Discovery from a file of endpoints. */
@NullMarked
package io.epp.datastore.file;

import org.jspecify.annotations.NullMarked;
