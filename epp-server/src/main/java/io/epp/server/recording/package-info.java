/** Writes live traffic as a trace for the replay, without its text. */
@NullMarked
package io.epp.server.recording;

import org.jspecify.annotations.NullMarked;
