/**
 * Profile handlers, with the roles and deciders that split a request into stages.
 */
@NullMarked
package io.epp.scheduling.plugins.profile;

import org.jspecify.annotations.NullMarked;
