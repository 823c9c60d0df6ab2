export { Badge, Button, Few, Field, Form, InputField, LinkButton, Page, Tabs, type Tone } from "./basics";
export { copyText } from "./clipboard";
export { Dialog } from "./Dialog";
export { askingAgain, MaskChecks, withoutMasks } from "./masks";
export { defaultsOf, SchemaForm } from "./SchemaForm";
export { Banner, Empty, ErrorState, Fault, LoadFault, Message, Unloaded } from "./states";
export { Toasts, toast } from "./toasts";
export { useAction } from "./useAction";
export { useLoad, useOnChange } from "./useLoad";
