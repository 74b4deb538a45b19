/**
 * The compact tables that both prefix indexes are built on, and the count of their memory.
 */
@NullMarked
package io.epp.kvevents.table;

import org.jspecify.annotations.NullMarked;
