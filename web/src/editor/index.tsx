import "./editor.css";
import { api } from "../api";
import type { Route } from "../shell/route";
import { toast, Unloaded, useLoad } from "../ui";
import { hasOtherDrafts, takeDraft } from "./drafts";
import { Editor, type Opened } from "./Editor";
import { baseOf, readIfThere } from "./useDisk";

export { WorkflowsScreen } from "./Workflows";

async function open(path: string): Promise<Opened> {
  const [{ folder }, file] = await Promise.all([api.listWorkflows(), readIfThere(path)]);
  const disk = baseOf(file);
  const draft = takeDraft(folder, path, disk);
  if (!file && !draft) throw new Error(`there is no \`${path}\` in \`${folder}\``);
  if (file?.format === "test") throw new Error(`\`${path}\` holds tests, and the editor opens only workflows`);
  if (file && file.format !== "workflow" && file.converted === null) {
    const [fault] = (await api.check(path)).diagnostics;
    throw new Error(`\`${path}\` cannot be imported: ${fault?.message}; ${fault?.help}`);
  }
  if (draft) toast.ok("Your unsaved changes are back");
  if (draft && hasOtherDrafts(folder, path, draft))
    toast.ok("Another tab's unsaved changes are kept too: save these, and open the file again");
  return {
    folder,
    path,
    disk,
    isImported: file !== null && file.format !== "workflow",
    ...(draft ?? { text: disk.text, base: disk }),
  };
}

export function EditorScreen({ route }: { route: Route }) {
  const path = route.id ?? "";
  const { data, error, reload } = useLoad(() => Promise.all([open(path), api.schema(path)]), [path]);
  if (data) return <Editor key={path} opened={data[0]} language={data[1]} />;
  return <Unloaded error={error} retry={reload} />;
}
