import java.util.Map;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** Rejects the configs that managed services reject, for topics whose name contains "managed". */
public class ManagedPolicy implements CreateTopicPolicy {
    public void validate(RequestMetadata request) {
        if (!request.topic().contains("managed")) return;
        request.configs().forEach((name, value) -> {
            boolean isTooShort = name.equals("max.compaction.lag.ms") && Long.parseLong(value) < 21_600_000;
            if (isTooShort || name.startsWith("segment.") || name.equals("min.cleanable.dirty.ratio"))
                throw new PolicyViolationException(name + " may not be set to " + value);
        });
    }

    public void configure(Map<String, ?> configs) {}

    public void close() {}
}
