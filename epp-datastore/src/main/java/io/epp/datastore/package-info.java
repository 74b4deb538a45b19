/**
 * The endpoints of one pool and what is known about each. {@link io.epp.datastore.Datastore} makes every change;
 * everything else reads an immutable {@link io.epp.datastore.PoolSnapshot}.
 */
@NullMarked
package io.epp.datastore;

import org.jspecify.annotations.NullMarked;
