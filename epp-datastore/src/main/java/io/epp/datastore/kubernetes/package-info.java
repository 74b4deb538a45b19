/** Everything that talks to the Kubernetes API. */
@NullMarked
package io.epp.datastore.kubernetes;

import org.jspecify.annotations.NullMarked;
