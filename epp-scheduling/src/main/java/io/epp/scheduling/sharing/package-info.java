/** What active replicas tell each other, apart from how it travels. docs/tasks/replicas.md has the format. */
@NullMarked
package io.epp.scheduling.sharing;

import org.jspecify.annotations.NullMarked;
