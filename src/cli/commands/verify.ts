import { Option } from 'commander'
import type { Fault } from '../../atproto/fault.js'
import { isObject } from '../../atproto/value/encode.js'
import { RepobaseError } from '../../base/errors.js'
import { LIMITS } from '../../base/limits.js'
import { counted, inert } from '../../base/wording.js'
import { readJson } from '../../formats/json/text.js'
import { type Verdict, verdictOnRefusal, verify } from '../../inspect/verify.js'
import { describeCommand } from '../flags/help.js'
import { type SourceFlags, sourceOptions } from '../flags/source.js'
import { checksOf } from '../flags/writes.js'
import type { Context, Define } from '../runtime/context.js'
import { readSource, SOURCE_OR_DB } from '../runtime/sources.js'

type Flags = SourceFlags & { key?: string; didDoc?: string; lexicons?: string; strict?: boolean }

const SIGNATURES = {
  valid: 'The signature is valid.',
  invalid: 'The signature is NOT valid.',
  unchecked: 'The signature was not checked; give --key or --did-doc.',
}

export const define: Define = (command, context) => {
  describeCommand(
    command,
    'find every fault of a snapshot or a store',
    ['verify alice.car --did-doc alice.did.json', 'verify --strict --lexicons ./lexicons'],
    'It checks hashes, completeness, the shape of the tree, paths, the data model and the commit, and exits 1 if anything is wrong.',
  )
    .argument('[source]', SOURCE_OR_DB)
    .addOption(
      new Option('--key <did-key>', 'check the signature against this public key').conflicts('didDoc'),
    )
    .option('--did-doc <file>', 'check the signature against the key in this DID document')
    .option('--lexicons <dir>', 'check records against the schemas in this folder')
    .option('--strict', 'also apply the built-in schemas, and fail a collection that has no schema')
  sourceOptions(command, false).action(async (location: string | undefined, flags: Flags) => {
    const key = flags.didDoc === undefined ? flags.key : await readDidDocument(context, flags.didDoc)
    const { lexicons } = await checksOf(flags)
    const options = { ...flags, salvage: true, willVerify: true, quiet: true }
    const verdict = await readSource(context, location, options, (source) =>
      verify(source, { key, lexicons, strict: flags.strict }),
    ).catch(verdictOnRefusal)
    context.status = verdict.ok ? 0 : 1
    show(context, verdict)
  })
}

async function readDidDocument(context: Context, file: string): Promise<object> {
  const document = readJson(...(await context.read(file, LIMITS.smallFileBytes)))
  if (isObject(document)) return document
  throw new RepobaseError('invalid_input', `${file} is not a DID document`)
}

function show({ out }: Context, verdict: Verdict): void {
  const { ok, problems, notes, records, signature } = verdict
  if (out.format === 'json' || out.format === 'ndjson') return out.one({ columns: [] }, { ...verdict })
  const summary = `${ok ? 'OK' : counted(problems.length, 'fault')}: ${counted(records, 'record')} checked.`
  if (!out.isForPerson) {
    out.all<Fault>({ columns: ['kind', 'place', 'message'] }, problems)
    return out.note(
      [...notes.map((note) => `Note: ${note}`), `${summary} ${SIGNATURES[signature]}`].join('\n'),
    )
  }
  const { screen, screenful } = out
  const lines = [
    ...problems
      .slice(0, screenful)
      .map(
        ({ place, message }) =>
          `${screen.paint('bad', '✗')} ${screen.paint('name', inert(place))}: ${inert(message)}`,
      ),
    ...(problems.length > screenful
      ? [`… and ${problems.length - screenful} more. For all, pipe the output or add --format table.`]
      : []),
    ...notes.map((note) => screen.paint('faint', `Note: ${inert(note)}`)),
    `${screen.paint(ok ? 'good' : 'bad', summary)} ${screen.paint(signature === 'unchecked' ? 'changed' : undefined, SIGNATURES[signature])}`,
  ]
  out.write(`${lines.join('\n')}\n`)
}
