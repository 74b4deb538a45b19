/** The built-in plugins, one to a file. They use only the public plugin API. */
@NullMarked
package io.epp.scheduling.plugins;

import org.jspecify.annotations.NullMarked;
