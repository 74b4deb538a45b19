/**
 * The prefix index that assumes each endpoint has cached the prompts most recently sent to it.
 */
@NullMarked
package io.epp.kvevents.approximate;

import org.jspecify.annotations.NullMarked;
