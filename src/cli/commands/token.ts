import { Option } from 'commander'
import { HOUR } from '../../base/time.js'
import { issueToken, loadSecret } from '../../server/tokens.js'
import { describeCommand } from '../flags/help.js'
import { duration } from '../flags/values.js'
import type { Define } from '../runtime/context.js'

const EXAMPLE = "token issue --tenant acme --agent a1 --ns 'kv/scratchpad' --ops put,get,delete,scan --ttl 1h"

function commaList(text: string, earlier: string[] = []): string[] {
  return [...earlier, ...text.split(',').map((item) => item.trim())]
}

export const define: Define = (command, context) => {
  describeCommand(command, 'make tokens for serve', [EXAMPLE])
  describeCommand(
    command.command('issue'),
    'print a signed token',
    [EXAMPLE],
    'It is signed with REPOBASE_TOKEN_SECRET, or else with a private file that is made on first use. Without --tenant, it reaches the keys that local commands see.',
  )
    .option('--agent <name>', 'who will hold it')
    .requiredOption('--ns <patterns>', 'the namespaces that it reaches, each exact or ending in *', commaList)
    .requiredOption('--ops <operations>', 'any of get, put, delete and scan, or *', commaList)
    .addOption(new Option('--ttl <duration>', 'how long it lasts').argParser(duration).default(HOUR, '1h'))
    .action(async ({ agent, ns, ops, ttl }: { agent?: string; ns: string[]; ops: string[]; ttl: number }) => {
      const { shell, flags, out } = context
      const capability = { tenant: flags.tenant, agent, namespaces: ns, operations: ops }
      const token = await issueToken(loadSecret(shell.env), capability, ttl, shell.clock())
      out.one({ columns: ['token'] }, { token }, token)
    })
}
