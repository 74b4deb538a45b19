/** What a pool's objectives, rewrites and models say about a request, free of any Kubernetes type. */
@NullMarked
package io.epp.datastore.rules;

import org.jspecify.annotations.NullMarked;
