package io.epp.server;

import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.classes;
import static org.assertj.core.api.Assertions.assertThat;

import com.tngtech.archunit.base.DescribedPredicate;
import com.tngtech.archunit.core.domain.JavaClass;
import com.tngtech.archunit.core.domain.JavaCodeUnit;
import com.tngtech.archunit.core.domain.JavaMember;
import com.tngtech.archunit.core.domain.JavaModifier;
import com.tngtech.archunit.core.domain.JavaType;
import com.tngtech.archunit.core.domain.properties.HasModifiers;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import com.tngtech.archunit.lang.ArchCondition;
import com.tngtech.archunit.lang.ConditionEvents;
import com.tngtech.archunit.lang.SimpleConditionEvent;
import io.epp.datastore.Endpoint;
import io.epp.datastore.support.Tally;
import io.epp.datastore.support.YamlNode;
import io.epp.server.support.SetupException;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;
import org.junit.jupiter.api.Test;

/** A type that an API signature mentions can never change again, so internal types must stay out of them. */
class PluginApiSignaturesTest {
    private static final ArchCondition<JavaClass> MENTION_ONLY_THE_API =
            new ArchCondition<>("mention only the JDK and the types that PluginApi lists") {
                @Override
                public void check(JavaClass type, ConditionEvents events) {
                    signatureTypes(type).stream()
                            .flatMap(mentioned -> mentioned.getAllInvolvedRawTypes().stream())
                            .map(JavaClass::getBaseComponentType)
                            .distinct()
                            .filter(mentioned -> !isAllowed(mentioned))
                            .forEach(mentioned -> events.add(SimpleConditionEvent.violated(
                                    type, type.getName() + " mentions " + mentioned.getName())));
                }
            };

    @Test
    void signaturesMentionOnlyListedTypes() {
        classes()
                .that(DescribedPredicate.describe("plugins can use", PluginApiSignaturesTest::isApi))
                .should(MENTION_ONLY_THE_API)
                .check(new ClassFileImporter().importPackages("io.epp.scheduling.api", "io.epp.datastore"));
    }

    interface Leaky extends Supplier<Tally> {
        Endpoint choose(List<? extends YamlNode[]> nodes) throws SetupException;
    }

    @Test
    void ruleSeesSupertypesTypeArgumentsAndExceptions() {
        var result =
                classes().should(MENTION_ONLY_THE_API).evaluate(new ClassFileImporter().importClasses(Leaky.class));

        assertThat(result.getFailureReport().getDetails())
                .map(line -> line.substring(line.lastIndexOf('.') + 1))
                .containsExactlyInAnyOrder("Tally", "YamlNode", "SetupException");
    }

    private static List<JavaType> signatureTypes(JavaClass type) {
        List<JavaType> types = new ArrayList<>(type.getInterfaces());
        type.getSuperclass().ifPresent(types::add);
        types.addAll(type.getTypeParameters());
        for (JavaMember member : type.getMembers()) {
            if (isVisible(member)) {
                types.addAll(member.getAllInvolvedRawTypes());
                if (member instanceof JavaCodeUnit code) {
                    types.addAll(code.getExceptionTypes());
                }
            }
        }
        return types;
    }

    private static boolean isAllowed(JavaClass type) {
        return type.isPrimitive() || type.getName().startsWith("java.") || isApi(type);
    }

    private static boolean isApi(JavaClass type) {
        return PluginApi.contains(type.getName())
                && isVisible(type)
                && type.getEnclosingClass().map(PluginApiSignaturesTest::isApi).orElse(true);
    }

    private static boolean isVisible(HasModifiers element) {
        return element.getModifiers().contains(JavaModifier.PUBLIC)
                || element.getModifiers().contains(JavaModifier.PROTECTED);
    }
}
