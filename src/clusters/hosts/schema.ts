import { z } from "zod";

export const hostSchema = z
  .object({
    name: z.string(),
    address: z.string().meta({ description: "ansible_host, or else the name." }),
    port: z.int().optional().meta({ description: "ansible_port, or else 22. Absent when it is a template." }),
    user: z.string().optional(),
    ipv4: z.string().optional(),
    ipv6: z.string().optional(),
    groups: z
      .array(z.object({ name: z.string(), index: z.int().meta({ description: "Its place in the group, from 0." }) }))
      .meta({ description: "Every group but all that holds it, at any depth." }),
    variables: z.record(z.string(), z.unknown()).meta({ description: "As a playbook gets them, with secrets masked." }),
  })
  .meta({ id: "Host" });

export const hostListSchema = z
  .object({ items: z.array(hostSchema), totalItems: z.int(), resourceVersion: z.string() })
  .meta({ id: "HostList" });

export type Host = z.infer<typeof hostSchema>;
