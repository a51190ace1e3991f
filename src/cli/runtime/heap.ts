/**
 * Call before streaming many pages. If a collection is under way when the first ones are made, V8 takes
 * all later entries for long-lived, which in one run of five cost 70 MB. And its optimizer competes with
 * our two threads for the cores, so less inlining is quicker. Flags slow the loading of Node's own modules,
 * so they are set late, and never by a quick command or by the library.
 */
export function expectManyPages(): void {
  const { setFlagsFromString } = process.getBuiltinModule('node:v8')
  setFlagsFromString('--no-allocation-site-pretenuring')
  setFlagsFromString('--max-inlined-bytecode-size-cumulative=200')
}
