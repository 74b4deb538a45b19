/** Reads each engine's model list in the background, to tell aliases and adapters from base models. */
@NullMarked
package io.epp.server.models;

import org.jspecify.annotations.NullMarked;
